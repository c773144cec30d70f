// A look over an ONNX file before protobuf parses it. Protobuf does not say where a file is damaged, and
// makes an object of a hundred bytes from a field of two.
#pragma once

#include <string>

namespace saccade::onnx {

/// Throws InputError, with the byte but not the path, where the file is damaged or has too many fields.
std::string read_sound_bytes(const std::string& path);

}  // namespace saccade::onnx
