// Vector loads and stores, and the order between kernels.
#pragma once

#include <cuda_fp16.h>

#include "hal/backends/cuda/kernels/common.h"

#ifdef __CUDA_ARCH__
#define SACCADE_SM (__CUDA_ARCH__ / 10)
#else
#define SACCADE_SM 0
#endif
#define SACCADE_DEVICE __device__ __forceinline__

namespace saccade {
namespace hal {
namespace cuda {

template <int N>
struct alignas(4 * N) Words {
  uint32_t at[N];
};

template <int N>
SACCADE_DEVICE Words<N> load_words(const void* address) {
  return *static_cast<const Words<N>*>(address);
}

/// From global memory that no running kernel writes.
template <int N>
SACCADE_DEVICE Words<N> load_global(const void* address);
template <>
SACCADE_DEVICE Words<1> load_global<1>(const void* address) {
  return {{__ldg(static_cast<const uint32_t*>(address))}};
}
template <>
SACCADE_DEVICE Words<2> load_global<2>(const void* address) {
  const uint2 v = __ldg(static_cast<const uint2*>(address));
  return {{v.x, v.y}};
}
template <>
SACCADE_DEVICE Words<4> load_global<4>(const void* address) {
  const uint4 v = __ldg(static_cast<const uint4*>(address));
  return {{v.x, v.y, v.z, v.w}};
}

/// Hides where a value came from, so that the compiler neither takes it apart nor lifts what is computed from
/// it out of the loops, to hold a register there.
SACCADE_DEVICE int anew(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class Byte>
SACCADE_DEVICE Byte* anew(Byte* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}

/// `base + index * stride` with no signs to extend. A negative index gives an address that must not be used.
template <class Byte>
SACCADE_DEVICE Byte* displace(Byte* base, uint32_t index, uint32_t stride) {
  return base + static_cast<uint64_t>(index) * stride;
}
/// The stride is widened here and not ahead of a loop, so that it all takes one instruction.
SACCADE_DEVICE char* displace(Pixels pixels, int pixel) {
  return displace(pixels.data, pixel, anew(pixels.stride));
}

/// The warp's index in its block, in a way that tells the compiler that all its threads agree.
SACCADE_DEVICE unsigned warp_index() { return __shfl_sync(~0U, threadIdx.x / 32, 0); }

/// The thread's index in its warp, in a way that stays in a register: a special register is slow to read
/// again.
SACCADE_DEVICE int lane_index() { return __shfl_sync(~0U, threadIdx.x % 32, threadIdx.x % 32); }

/// Stores if `pixel` is from 0 to below `end`, with no branch.
#define SACCADE_STORE(vector) "{ .reg .pred in; setp.lt.u32 in, %0, %1; @in st.global" vector "; }"
constexpr unsigned kAnyPixel = 1U << 31;
SACCADE_DEVICE void store_pixel(Pixels to, int pixel, Words<1> w, unsigned end = kAnyPixel) {
  asm volatile(SACCADE_STORE(".b32 [%2], %3")::"r"(pixel), "r"(end), "l"(displace(to, pixel)), "r"(w.at[0]));
}
SACCADE_DEVICE void store_pixel(Pixels to, int pixel, Words<2> w, unsigned end = kAnyPixel) {
  asm volatile(SACCADE_STORE(".v2.b32 [%2], {%3, %4}")::"r"(pixel), "r"(end), "l"(displace(to, pixel)),
               "r"(w.at[0]), "r"(w.at[1]));
}
SACCADE_DEVICE void store_pixel(Pixels to, int pixel, Words<4> w, unsigned end = kAnyPixel) {
  asm volatile(SACCADE_STORE(".v4.b32 [%2], {%3, %4, %5, %6}")::"r"(pixel), "r"(end),
               "l"(displace(to, pixel)), "r"(w.at[0]), "r"(w.at[1]), "r"(w.at[2]), "r"(w.at[3]));
}

/// A mask of a word's first `count` bytes.
SACCADE_DEVICE uint32_t low_bytes(int count) {
  return count >= 4 ? ~0U : count <= 0 ? 0U : (1U << 8 * count) - 1;
}

/// Stores the first `bytes` of `words`, or all of them if there are fewer.
template <int N>
SACCADE_DEVICE void store_some(char* address, Words<N> words, int bytes) {
  if (bytes >= 4 * N) {
    *reinterpret_cast<Words<N>*>(address) = words;
    return;
  }
#pragma unroll 1
  for (; bytes >= 4; bytes -= 4, address += 4) {
    *reinterpret_cast<uint32_t*>(address) = words.at[0];
#pragma unroll
    for (int i = 1; i < N; ++i) words.at[i - 1] = words.at[i];
  }
  if (bytes > 0) address[0] = static_cast<char>(words.at[0]);
  if (bytes > 1) address[1] = static_cast<char>(words.at[0] >> 8);
  if (bytes > 2) address[2] = static_cast<char>(words.at[0] >> 16);
}

/// Stores the first `count` of four numbers, with no loop.
SACCADE_DEVICE void store_floats(char* to, Words<4> four, int count) {
  if (count >= 4) *reinterpret_cast<Words<4>*>(to) = four;
#pragma unroll
  for (int i = 0; i < 3; ++i)
    if (i < count && count < 4) reinterpret_cast<uint32_t*>(to)[i] = four.at[i];
}

SACCADE_DEVICE uint32_t pack_low_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410);
}

SACCADE_DEVICE __half2 as_halves(uint32_t word) {
  __half2_raw raw;
  raw.x = static_cast<unsigned short>(word);
  raw.y = static_cast<unsigned short>(word >> 16);
  return raw;
}

SACCADE_DEVICE uint32_t pack_halves(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  return *reinterpret_cast<const uint32_t*>(&pair);
}

SACCADE_DEVICE float2 unpack_halves(uint32_t word) { return __half22float2(as_halves(word)); }

#if SACCADE_SM >= 75
SACCADE_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}
#endif

/// The block's dynamic shared memory. Hiding where the address came from stops the compiler from reading it
/// out of a slow special register again at every use.
SACCADE_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(128) char shared[];
#if SACCADE_SM >= 90
  const uint32_t address = __shfl_sync(~0U, shared_address(shared) + threadIdx.y, 0);  // blocks have one row
  return static_cast<char*>(__cvta_shared_to_generic(address));
#else
  return shared;
#endif
}

/// From sm_90, and so on Thor, a kernel may start once every block of those before it has called this.
SACCADE_DEVICE void release_next() {
#if SACCADE_SM >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// So every kernel calls this before it touches anything but constants. It waits for those before it to end.
SACCADE_DEVICE void await_inputs(bool release = true) {
#if SACCADE_SM >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (release) release_next();
}

SACCADE_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// The grid's first blocks share the work.
SACCADE_DEVICE void prefetch(Span span) {
  constexpr unsigned kStep = 64;
  const unsigned steps = span.bytes / kStep, blocks = min(gridDim.x * gridDim.y * gridDim.z, steps / 32);
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  if (block >= blocks) return;
#pragma unroll 1
  for (unsigned at = block * blockDim.x + threadIdx.x; at < steps; at += blocks * blockDim.x)
    prefetch(span.data + at * kStep);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
