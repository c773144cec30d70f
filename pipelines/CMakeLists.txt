add_library(saccade_pipelines STATIC
  analysis/analysis.cpp
  analysis/watcher.cpp
  clips/clip.cpp
  clips/pre_roll.cpp
  clips/recorder.cpp
  clips/store.cpp
  page/preview.cpp
  rules/counts.cpp
  rules/event.cpp
  rules/geometry.cpp
  rules/rules.cpp
  tracking/assignment.cpp
  tracking/mot.cpp
  tracking/tracker.cpp
  batching/batcher.cpp
  batching/camera.cpp
  batching/meter.cpp
  batching/worker.cpp
  doctor/findings.cpp
  doctor/report.cpp
  doctor/self_test.cpp
  doctor/survey.cpp
  doctor/test_card.cpp
  drawing/annotate.cpp
  drawing/gallery.cpp
  drawing/text.cpp
  sources/feed.cpp
  sources/image_reader.cpp
  sources/inputs.cpp
  sources/playlist.cpp
  sources/settings.cpp
  sources/source.cpp
  sources/truncation.cpp
  sources/uri.cpp
  sources/v4l2/buffers.cpp
  sources/v4l2/camera.cpp
  sources/v4l2/device.cpp
  sources/v4l2/modes.cpp
  detect_job.cpp
  pipeline.cpp
  pull.cpp
  report.cpp
  result.cpp
  stop.cpp
  stream_bench.cpp
)
saccade_target(saccade_pipelines -O1)
set_source_files_properties(doctor/report.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(saccade_pipelines PUBLIC saccade_runtime nlohmann_json::nlohmann_json ${SACCADE_YAML})

if(SACCADE_GSTREAMER)
  target_sources(saccade_pipelines PRIVATE
    clips/encoder.cpp
    clips/fed_pipeline.cpp
    clips/muxer.cpp
    drawing/video_writer.cpp
    sources/gst/chain.cpp
    sources/gst/decoders.cpp
    sources/gst/demuxing.cpp
    sources/gst/frames.cpp
    sources/gst/head.cpp
    sources/gst/packet_tap.cpp
    sources/gst/rtsp.cpp
    sources/gst/session.cpp
    sources/gst/stream.cpp
    sources/gst/stream_clock.cpp
    sources/gst/support.cpp
  )
  target_link_libraries(saccade_pipelines PRIVATE PkgConfig::GStreamer)
else()
  target_sources(saccade_pipelines PRIVATE clips/no_media.cpp sources/gst/absent.cpp)
endif()

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
target_link_libraries(saccade_pipelines PRIVATE Eigen3::Eigen CURL::libcurl OpenSSL::Crypto)

# The service. What never runs for a frame is not optimised, which shortens the build.
set(seldom
  config/cameras.cpp config/document.cpp config/outputs.cpp config/parse.cpp config/problems.cpp config/text.cpp
  config/setting.cpp http/connection.cpp http/responder.cpp http/server.cpp http/sockets.cpp outputs/sequence.cpp
  outputs/settings.cpp service/metrics.cpp service/report.cpp service/service.cpp service/service_log.cpp
  service/setup.cpp service/systemd.cpp
)
set_source_files_properties(${seldom} PROPERTIES COMPILE_OPTIONS -O0)
target_sources(saccade_pipelines PRIVATE ${seldom}
  outputs/alarms.cpp outputs/forwarder.cpp outputs/jsonl.cpp outputs/mqtt.cpp outputs/outbox.cpp outputs/output.cpp
  outputs/publisher.cpp outputs/topics.cpp outputs/webhook.cpp service/site.cpp
)
include(Httplib)
pkg_check_modules(Service REQUIRED IMPORTED_TARGET libsystemd sqlite3 libcurl)
find_library(SACCADE_MOSQUITTO mosquitto)  # older releases have no pkg-config file for it
target_link_libraries(saccade_pipelines PRIVATE saccade_httplib PkgConfig::Service ${SACCADE_MOSQUITTO})

# The page's files are built into the program. Each is read into a variable of its own name.
foreach(asset index.html style.css icon.svg main.js camera.js paint.js sketch.js)
  file(READ page/${asset} ${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${asset})
endforeach()
configure_file(page/assets.cpp.in page_assets.cpp @ONLY)
target_sources(saccade_pipelines PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

saccade_unite(saccade_pipelines)
