// A stand-in: NVRTC comes with no headers. It has only what the kernels use.
#pragma once

#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FFFFFFF)
