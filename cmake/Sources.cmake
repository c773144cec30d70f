# saccade_sources(VARIABLE FOLDER...) lists the .cpp files in those folders, but not in their subfolders. A new file
# is found at the next build.
function(saccade_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# saccade_optimise(LEVEL FOLDER...) builds those folders of a release at another level than their target's.
function(saccade_optimise level)
  saccade_sources(sources ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:${level}>)
endfunction()
