# build/python is a folder that PYTHONPATH may name. pyproject.toml makes the wheel from the same library.
saccade_sources(sources native)
saccade_module(saccade_python python/saccade native/exports.map ${sources} $<TARGET_OBJECTS:saccade_api>)
target_link_libraries(saccade_python PRIVATE saccade_media)
saccade_unite(saccade_python)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} saccade/*.py saccade/py.typed)
foreach(module IN LISTS modules)
  configure_file(${module} ${PROJECT_BINARY_DIR}/python/${module} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS saccade_python LIBRARY DESTINATION saccade)
endif()
