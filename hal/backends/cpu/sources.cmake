# The cpu backend's kernels. Included, not added as a folder, because a source's flags are known only in its target's folder.

# Only these files are built for more than the baseline processor. dispatch.cpp chooses among them at run time.
function(saccade_instruction_set name)
  target_sources(saccade_hal PRIVATE backends/cpu/isa/${name}.cpp)
  # The kernels interleave independent chains of instructions, and GCC would put each chain back together.
  set(in_order $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  # They load lanes past the end of a row and discard them, which ThreadSanitizer would take for a race.
  if(SACCADE_SANITIZE STREQUAL thread)
    set(unwatched -fno-sanitize=thread)
  endif()
  set_source_files_properties(backends/cpu/isa/${name}.cpp PROPERTIES COMPILE_OPTIONS "${in_order};${unwatched};${ARGN}"
                              SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mno-avx512f)
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  saccade_instruction_set(sse2 -mno-avx)
  saccade_instruction_set(avx2 ${avx2})
  saccade_instruction_set(avx512 ${avx512} -mno-avx512vpopcntdq)
  saccade_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
  saccade_instruction_set(avx512_popcount ${avx512} -mavx512vpopcntdq)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { asm(\"{vex} vpdpbusd %ymm0, %ymm0, %ymm0\"); }" SACCADE_AVX_VNNI)
  if(SACCADE_AVX_VNNI)
    saccade_instruction_set(avx_vnni ${avx2})
    set_source_files_properties(backends/cpu/dispatch.cpp PROPERTIES COMPILE_DEFINITIONS SACCADE_AVX_VNNI)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's first scheduling pass hoists a tile's loads until its sums no longer fit in registers.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  saccade_instruction_set(neon ${neon})
  saccade_instruction_set(neon_dot ${neon} -march=armv8.2-a+dotprod)
endif()
