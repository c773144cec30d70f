# saccade_embed_font(SOURCE) gives the source that holds the lettering its font's file, as SACCADE_FONT.
function(saccade_embed_font source)
  find_file(SACCADE_FONT DejaVuSans.ttf NO_CMAKE_FIND_ROOT_PATH PATHS /usr/share/fonts
            PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF DOC "The TrueType font to build in, for labels")
  if(NOT SACCADE_FONT)
    message(FATAL_ERROR "saccade needs the font DejaVu Sans. Run scripts/packages build, or name another TrueType "
                        "file with -DSACCADE_FONT=FILE.")
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS SACCADE_FONT="${SACCADE_FONT}"
                              OBJECT_DEPENDS ${SACCADE_FONT})
endfunction()
