// saccade's own model file: see docs/sac-format.md.
#pragma once

#include <string>
#include <string_view>

#include "runtime/graph/model.h"

namespace saccade::sac {

/// The same model always gives the same bytes.
std::string encode_sac(const Model& model);

/// Throws InputError, with `path` and the cause, unless the bytes are a whole model that is safe to plan.
Model decode_sac(std::string_view bytes, const std::string& path);

/// The passes are not run again on what it returns.
Model read_sac(const std::string& path);

}  // namespace saccade::sac
