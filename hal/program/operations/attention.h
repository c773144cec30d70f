// Scaled dot-product attention, with several heads.
#pragma once

#include <string>

#include "hal/program/common/cost.h"
#include "hal/program/common/tokens.h"

namespace saccade::hal {

/// For each head, softmax(scale * queries . keys) x values. The heads have equal runs of the channels, and
/// the windows equal runs of the tokens: a query sees only its own window's keys. With `f16` inputs a backend
/// may round the softmax to FP16.
struct Attention {
  View queries, keys, values, output;
  int heads = 1, windows = 1;
  float scale = 1;

  int key_depth() const { return channel_count(keys) / heads; }
  int value_depth() const { return channel_count(values) / heads; }
  int window_queries() const { return token_count(queries) / windows; }
  int window_keys() const { return token_count(keys) / windows; }

  std::string name() const { return "attention_" + to_string(queries.type); }
  Views inputs() const { return {&queries, &keys, &values}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {(element_count(queries) + element_count(output)) * window_keys(), 0}; }

  void check() const {
    check_tokens({&queries, &keys, &values, &output});
    require(queries.dims[1] == keys.dims[1] && values.dims[1] == output.dims[1] &&
                queries.dims[3] == output.dims[3] && keys.dims[3] == values.dims[3],
            "its queries, keys and values do not agree in shape");
    require(heads >= 1 && keys.dims[1] % heads == 0 && values.dims[1] % heads == 0,
            "its heads do not divide its channels");
    require(windows >= 1 && queries.dims[3] % windows == 0 && keys.dims[3] % windows == 0,
            "its windows do not divide its tokens");
  }

  Bound<AttentionKernel> bind(Binder& binder) const {
    const AttentionKernel kernel{bind_tokens(queries, binder),
                                 bind_tokens(keys, binder),
                                 bind_tokens(values, binder),
                                 bind_tokens(output, binder),
                                 heads,
                                 key_depth(),
                                 value_depth(),
                                 window_queries(),
                                 window_keys(),
                                 scale};
    return {kernel, queries.dims[3] * heads * kernel.runs()};
  }
};

}  // namespace saccade::hal
