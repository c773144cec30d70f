// The plain kernels: the definition of each operation, every backend's fallback, and the oracle. C++14.
//
// Each is a trivially copyable functor, called as `kernel(sample, index)` for every index below the count
// that `bind` (hal/program/bind.h) gives, in any order and from any threads. Consecutive indices are adjacent
// in memory.
#pragma once

#include "hal/portable/axial.h"
#include "hal/portable/elementwise.h"
#include "hal/portable/pool_gradient.h"
#include "hal/portable/tokens.h"
#include "hal/portable/windowed.h"

#define SACCADE_PORTABLE_KERNELS(X) \
  X(ConvKernel)                     \
  X(DeconvKernel)                   \
  X(PoolKernel)                     \
  X(PoolGradientKernel)             \
  X(ResizeKernel)                   \
  X(CopyKernel)                     \
  X(UnaryKernel)                    \
  X(BinaryKernel)                   \
  X(ReduceKernel)                   \
  X(SoftmaxKernel)                  \
  X(MatMulKernel)                   \
  X(GatherKernel)                   \
  X(TopKKernel)                     \
  X(LocalResponseNormKernel)        \
  X(GridSampleKernel)               \
  X(LayerNormKernel)                \
  X(AttentionKernel)                \
  X(DeformableAttentionKernel)
