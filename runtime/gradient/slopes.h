// The derivatives of the activations.
#pragma once

#include <optional>

#include "runtime/gradient/expression.h"

namespace saccade::gradient {

/// dy/dx, where y is that function of x; nothing for a function that is no activation. Where it can, it reads
/// only y, so that the activation may stay fused with the convolution before it.
std::optional<Expression> slope_of(const op::Unary& function, const Expression& x, const Expression& y);

}  // namespace saccade::gradient
