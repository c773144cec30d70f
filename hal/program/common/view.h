// Buffers, and the strided views of them that operations read and write.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hal/portable/geometry.h"

namespace saccade::hal {

/// Fast kernels take images (views of dims N, C, H, W) whose channels are adjacent, whose rows and images are
/// dense, and whose first byte and pixel stride are multiples of this. The network's input is the exception:
/// its pixel stride is 4 elements. Other layouts give the same results on slower kernels. No kernel depends
/// on what lies between one pixel's last channel and the next pixel, and none but `Preprocess` writes there.
constexpr int kChannelAlignment = 16;

struct Buffer {
  std::int64_t bytes = 0;  ///< For each sample; or in all, for a constant.
  /// When set, the buffer holds these bytes and every sample shares it.
  std::shared_ptr<const std::vector<std::uint8_t>> constant;
  /// The caller writes it before a run or reads it afterwards, so it is never reused or fused away.
  bool external = false;
};

struct View {
  int buffer = -1;
  Type type = Type::f32;
  std::int64_t offset = 0;            ///< In elements, like the strides.
  std::vector<std::int64_t> dims;     ///< At most kMaxRank.
  std::vector<std::int64_t> strides;  ///< A stride may be 0 (broadcast) or negative.
  /// For `i8`: one entry for each index of axis 1, or a single entry for the whole view.
  std::vector<float> scale;
  std::vector<std::int8_t> zero_point;
};

using Views = std::vector<const View*>;

/// "f32", "f16" or "i8".
std::string to_string(Type type);

std::int64_t element_count(const View& view);

/// The channels from `first` of an image.
View slice(View image, std::int64_t first, std::int64_t count);

/// Whether `view` is an image in the layout of the fast kernels (see kChannelAlignment).
bool is_fast_image(const View& view, int alignment = kChannelAlignment);

/// Whether two views store equal values as equal bytes, so that data can move between them unconverted.
bool same_encoding(const View& a, const View& b);

}  // namespace saccade::hal
