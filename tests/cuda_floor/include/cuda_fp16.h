// A stand-in: NVRTC comes with no headers. It has only what the kernels use.
#pragma once
// Add a function only if CUDA 10.2's own header has it.

struct __half2_raw {
  unsigned short x, y;
};

struct __align__(4) __half2 {
  __half2() = default;
  __half2(const __half2_raw& raw);
  operator __half2_raw() const;
  unsigned bits;
};

__half2 __floats2half2_rn(float low, float high);
__half2 __float2half2_rn(float both);
float2 __half22float2(__half2 pair);
__half2 __low2half2(__half2 pair);
__half2 __high2half2(__half2 pair);
__half2 __hadd2(__half2 a, __half2 b);
__half2 __hsub2(__half2 a, __half2 b);
__half2 __hmul2(__half2 a, __half2 b);
__half2 __hfma2(__half2 a, __half2 b, __half2 c);
