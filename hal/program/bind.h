// From any operation to the portable kernel that computes it.
#pragma once

#include <variant>

#include "hal/portable/kernels.h"
#include "hal/program/program.h"

namespace saccade::hal {

/// The variant of all but the first, which lets every entry of a list start with a comma.
template <class Ignored, class... Kernels>
using VariantOfRest = std::variant<Kernels...>;

#define SACCADE_AFTER_COMMA(Kernel) , Kernel
using PortableKernel = VariantOfRest<void SACCADE_PORTABLE_KERNELS(SACCADE_AFTER_COMMA)>;
#undef SACCADE_AFTER_COMMA

using BoundKernel = Bound<PortableKernel>;

/// For any operation of a valid program but `Preprocess` and `Detect`.
BoundKernel bind(const Operation& operation, Binder& binder);

}  // namespace saccade::hal
