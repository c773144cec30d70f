// What the operations on tokens share: see hal/portable/tokens.h.
#pragma once

#include "hal/portable/tokens.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"

namespace saccade::hal {

inline int token_count(const View& tokens) { return static_cast<int>(tokens.dims[3]); }
inline int channel_count(const View& tokens) { return static_cast<int>(tokens.dims[1]); }

inline void check_tokens(const Views& views) {
  for (const View* view : views)
    require(view->dims.size() == 4 && view->dims[0] == 1 && view->dims[2] == 1 && element_count(*view) > 0,
            "it needs images of one row");
}

inline Tokens bind_tokens(const View& view, Binder& binder) { return {bind_tensor(view, binder)}; }

}  // namespace saccade::hal
