#include "hal/lower/matmul_tiles.h"

#include <algorithm>

namespace saccade::hal::lower {
namespace {

constexpr int kSide = MatMulTilesKernel::kSide;

bool has_aligned_rows(const View& view) {
  const auto aligned = [](std::int64_t floats) {
    return floats * sizeof(float) % alignof(MatMulTilesKernel::Row) == 0;
  };
  return view.strides.back() == 1 && aligned(view.offset) &&
         std::all_of(view.strides.begin(), view.strides.end() - 1, aligned);
}

void keep_corners(View& view, std::size_t axis) {
  view.dims[axis] /= kSide;
  view.strides[axis] *= kSide;
}

}  // namespace

bool has_tiles(const MatMul& product) {
  const std::vector<std::int64_t>& dims = product.output.dims;
  return product.a.type == Type::f32 && product.b.type == Type::f32 && product.output.type == Type::f32 &&
         dims.back() % kSide == 0 && dims[dims.size() - 2] % kSide == 0 && has_aligned_rows(product.b) &&
         has_aligned_rows(product.output);
}

Bound<MatMulTilesKernel> bind_tiles(const MatMul& product, Binder& binder) {
  const std::size_t column = product.output.dims.size() - 1, row = column - 1;
  MatMul corners = product;
  keep_corners(corners.a, row);
  keep_corners(corners.b, column);
  keep_corners(corners.output, row);
  keep_corners(corners.output, column);
  const Bound<MatMulKernel> bound = corners.bind(binder);
  return {{bound.kernel, product.a.strides[row], product.output.strides[row]}, bound.count};
}

}  // namespace saccade::hal::lower
