# cmake -DOUTPUT=FILE -P embed.cmake writes the source of `kernel_file`, which holds the text of kernels/*.cl.
file(GLOB files ${CMAKE_CURRENT_LIST_DIR}/kernels/*.cl)
set(cases "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"kernel(#line 1 \"${name}.cl\"\n${text})kernel\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include <string_view>\nnamespace saccade::hal::opencl {\n"
                     "std::string_view kernel_file(std::string_view name) {\n${cases}  return {};\n}\n}\n")
