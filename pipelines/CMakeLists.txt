saccade_sources(sources core health sources/common sources/gst sources/v4l2 sources batching drawing stages/rules
                stages/clips stages/preview stages outputs config/reader config http analysis page service doctor)
set(with_gstreamer "^(sources/gst/.*|stages/clips/(encoder|fed_pipeline|muxer)|drawing/video_writer)\\.cpp$")
set(without_gstreamer sources/gst/absent.cpp stages/clips/no_media.cpp drawing/no_video_writer.cpp)
list(REMOVE_ITEM sources ${without_gstreamer})
if(NOT SACCADE_GSTREAMER)
  list(FILTER sources EXCLUDE REGEX "${with_gstreamer}")
  list(APPEND sources ${without_gstreamer})
endif()

add_library(saccade_pipelines STATIC ${sources})
saccade_target(saccade_pipelines -O1)
saccade_optimise(-O0 config/reader config http page service)  # what never runs for a frame, which shortens the build
set_source_files_properties(doctor/report.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(saccade_pipelines PUBLIC saccade_runtime)
saccade_link(saccade_pipelines PUBLIC json)
saccade_link(saccade_pipelines PRIVATE curl eigen microhttpd mosquitto openssl sqlite systemd)
if(SACCADE_GSTREAMER)
  saccade_link(saccade_pipelines PRIVATE gstreamer)
  set_source_files_properties(service/fatal.cpp PROPERTIES COMPILE_DEFINITIONS SACCADE_WITH_GLIB)
endif()

# The page's files are built into the program. Each is read into a variable of its own name.
foreach(asset index.html style.css icon.svg main.js camera.js paint.js sketch.js)
  file(READ page/${asset} ${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${asset})
endforeach()
configure_file(page/assets.cpp.in page_assets.cpp @ONLY)
target_sources(saccade_pipelines PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

saccade_link(saccade_pipelines PRIVATE stb)
include(Font)
saccade_embed_font(drawing/text.cpp)

saccade_unite(saccade_pipelines)
