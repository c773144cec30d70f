// The quantiser's findings as a page.
#pragma once

#include <string>

#include "runtime/quant/findings.h"

namespace saccade::quant {

/// It needs no other file.
std::string to_html(const QuantiseReport& report);

}  // namespace saccade::quant
