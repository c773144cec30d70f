// Scaled dot-product attention, with several heads.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Inputs: the tokens of the queries, of the keys and of the values.
struct Attention {
  int heads = 1, windows = 1;
  float scale = 1;

  static constexpr const char* kName = "attention";

  Shape infer(const Operands& in) const {
    const Shape &queries = in.tokens(3), &keys = in[1], &values = in[2];
    require(queries[1] == keys[1] && keys[3] == values[3],
            "queries of {} do not fit keys of {} and values of {}", to_string(queries), to_string(keys),
            to_string(values));
    require(heads >= 1 && keys[1] % heads == 0 && values[1] % heads == 0,
            "{} heads do not divide its channels", heads);
    require(windows >= 1 && queries[3] % windows == 0 && keys[3] % windows == 0,
            "{} windows do not divide its tokens", windows);
    return {1, values[1], 1, queries[3]};
  }

  std::int64_t multiplies(const Operands& in, const Shape& out) const {
    return (element_count(in[0]) + element_count(out)) * (in[1][3] / windows);
  }

  void lower(Lowering& to) const {
    to.emit(hal::Attention{to.image(0), to.image(1), to.image(2), to.output(0), heads, windows, scale});
  }
};

}  // namespace saccade::op
