// A picture file as a frame, and a frame as a picture file.
#pragma once

#include <string>

#include "saccade/error.h"
#include "saccade/frame.h"

namespace saccade {

/// An RGB frame in host memory, already turned as its EXIF says, so `rotation` is 0. Alpha is dropped.
/// Throws InputError, naming the file, when it is not a whole JPEG, PNG, WebP or BMP within the limits.
Frame read_image(const std::string& path);

/// Writes any frame, upright, as the PNG or JPEG that the path's extension asks for. An old file stays whole
/// if that fails.
void write_image(const std::string& path, const Frame& frame);

}  // namespace saccade
