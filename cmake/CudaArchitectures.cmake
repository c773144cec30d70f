# Machine code runs on GPUs of its own major version and a minor one that is no lower. PTX runs on any GPU that is
# no older, once the driver has compiled it.

# Sets `result` to what SACCADE_CUDA_ARCHS=all means for CUDA `version`. 53-ptx is for sm_60, and 90-ptx for sm_10x.
function(saccade_all_architectures result version)
  set(archs 53 53-ptx 61 62 70 72 75)
  if(version VERSION_GREATER_EQUAL 13)
    set(archs 75 80 86 87 90 90-ptx 110)
  elseif(version VERSION_GREATER_EQUAL 11.8)
    list(APPEND archs 80 86 87 90)
  elseif(version VERSION_GREATER_EQUAL 11.4)
    list(APPEND archs 80 86 87)
  endif()
  set(${result} ${archs} PARENT_SCOPE)
endfunction()

# Appends nvcc's options for `archs` to the list that `flags` names.
function(saccade_add_gencode flags archs)
  list(GET archs -1 newest)
  foreach(arch IN LISTS archs)
    string(REPLACE "-ptx" "" sm ${arch})
    if(arch STREQUAL sm)
      list(APPEND ${flags} -gencode=arch=compute_${sm},code=sm_${sm})
    endif()
    if(NOT arch STREQUAL sm OR arch STREQUAL newest)  # later GPUs compile the newest PTX
      list(APPEND ${flags} -gencode=arch=compute_${sm},code=compute_${sm})
    endif()
  endforeach()
  set(${flags} ${${flags}} PARENT_SCOPE)
endfunction()
