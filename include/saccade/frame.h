// A picture as a decoder or camera left it. A Frame is a view: copying one copies no pixels.
#pragma once

#include <cstdint>
#include <memory>

namespace saccade {

/// Eight bits a sample. `nv12` has two planes, `i420` three, the others one.
enum class PixelFormat { rgb, bgr, rgba, bgra, grey, nv12, i420, yuyv, uyvy };

enum class ColourMatrix { bt601, bt709 };

enum class Memory {
  host,     ///< Ordinary memory. A GPU backend copies it once, through pinned memory.
  device,   ///< Addresses that the GPU reads in place: CUDA device memory, or mapped pinned memory.
  texture,  ///< NV12 or I420 as a CUDA texture object for each plane (point-sampled, integer texels).
};

struct Plane {
  const void* data = nullptr;
  int pitch = 0;              ///< Bytes from one row to the next.
  std::uint64_t texture = 0;  ///< For Memory::texture.
};

struct Frame {
  int width = 0;  ///< As stored, before `rotation`.
  int height = 0;
  PixelFormat format = PixelFormat::rgb;
  Plane planes[3];
  Memory memory = Memory::host;
  ColourMatrix matrix = ColourMatrix::bt601;  ///< YUV formats only, like `full_range`.
  bool full_range = false;
  /// The clockwise turn that makes the picture upright: 0, 90, 180 or 270. Boxes are in the upright picture.
  int rotation = 0;
  /// Keeps the pixels alive. A detector holds it until its kernels have read them.
  std::shared_ptr<const void> owner;

  int upright_width() const { return rotation % 180 == 0 ? width : height; }
  int upright_height() const { return rotation % 180 == 0 ? height : width; }
};

}  // namespace saccade
