// NumPy's .npy files, as `infer` takes and gives them.
#pragma once

#include <string>

#include "saccade/network.h"

namespace saccade::npy {

/// Takes real, integer and boolean arrays of either byte order and either axis order, as floats.
FloatTensor read_npy(const std::string& path);

/// The bytes of a float32 file.
std::string encode_npy(const FloatTensor& tensor);

}  // namespace saccade::npy
