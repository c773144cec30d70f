// A fixed number of NVMM buffers, which are used again and again.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <vector>

#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {

class SurfacePool {
 public:
  struct Format {
    int width, height;
    Colour colour;
    const char* memory_type;
  };

  SurfacePool(const Format& format, int count);
  SurfacePool(const SurfacePool&) = delete;
  SurfacePool& operator=(const SurfacePool&) = delete;
  /// A buffer that is still out keeps its surface until it comes back.
  ~SurfacePool();

  /// Null while they are all out.
  GstBuffer* try_acquire();
  static Surface& surface_of(GstBuffer* buffer);

  /// Takes no more, and waits for all that are out. It has no time limit, and nothing interrupts it.
  void await_all();
  /// Even those that are out.
  void free_surfaces();

  const Format format;

 private:
  GstBufferPool* pool_;
  std::vector<std::weak_ptr<Surface>> surfaces_;
};

}  // namespace stand_in
