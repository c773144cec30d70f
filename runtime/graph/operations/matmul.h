// Matrix products.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Two inputs of rank 2 or more, whose leading dims broadcast as in NumPy.
struct MatMul {
  static constexpr const char* kName = "matmul";

  Shape infer(const Operands& in) const {
    const Shape& a = in.first_of(2);
    const Shape& b = in[1];
    require(a.size() >= 2 && b.size() >= 2 && a.back() == b[b.size() - 2], "it cannot multiply {} by {}",
            to_string(a), to_string(b));
    Shape out = broadcast_of({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    out.push_back(a[a.size() - 2]);
    out.push_back(b.back());
    return out;
  }

  std::int64_t multiplies(const Operands& in, const Shape& out) const {
    return element_count(out) * in[0].back();
  }
  void lower(Lowering& to) const {
    to.emit(hal::MatMul{to.broadcast(0, 2), to.broadcast(1, 2), to.output(0)});
  }
};

}  // namespace saccade::op
