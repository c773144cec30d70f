// Which matrix products MatMulTilesKernel can do.
#pragma once

#include "hal/portable/matmul_tiles.h"
#include "hal/program/program.h"

namespace saccade::hal::lower {

/// Whether it is FP32 and made of whole squares, and the rows of `b` and the output are dense and aligned.
bool has_tiles(const MatMul& product);

Bound<MatMulTilesKernel> bind_tiles(const MatMul& product, Binder& binder);

}  // namespace saccade::hal::lower
