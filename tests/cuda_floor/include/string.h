// A stand-in: NVRTC comes with no headers. It has only what the kernels use.
#pragma once
