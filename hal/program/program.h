// What the runtime hands to a backend: buffers, views of them, and a list of operations.
//
// A program describes ONE sample. A backend runs it for each sample of a batch, so a model exported for
// batch 1 runs at any batch. A program holds no addresses: the backend knows which tensors it fuses away and
// which operations it runs side by side, so it places the buffers in its arena.
//
// Every operation reads real numbers and writes real numbers. A load from an `i8` view is `dequantise`, and a
// store is `quantise` (hal/portable/numerics.h); `f16` rounds to nearest even. Any operation may therefore
// mix types and take any strides. Indices are stored as `f32`. No operation's output overlaps its inputs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hal/portable/box_coding.h"
#include "hal/portable/geometry.h"
#include "hal/portable/kinds.h"
#include "hal/portable/numerics.h"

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

/// Frame -> the network's input: colour conversion, bilinear resize between pixel centres, and padding.
/// A channel's value is (pixel in 0..255 - mean) * scale.
struct Preprocess {
  enum class Fit { stretch, letterbox, top_left };
  View output;  ///< 1 x C x H x W with C = 1 or 3. Its channels are adjacent, and its pixel stride is 4.
  Fit fit = Fit::stretch;
  bool bgr = false;
  float fill = 114;                    ///< The padding's pixel value.
  std::array<float, 3> mean{0, 0, 0};  ///< In the network's channel order, like `scale`.
  std::array<float, 3> scale{1, 1, 1};
};

/// sum = weights . input, over the window
/// y   = activate(fmaf(sum, multiplier[k], bias[k])), and then y + residual if there is one
struct Conv {
  using Arithmetic = hal::Arithmetic;
  View input, output;
  std::optional<View> residual;
  Window window;
  int groups = 1;
  Arithmetic arithmetic = Arithmetic::floating;
  /// Both are [output channel][window row][window column][input channel of the group].
  std::shared_ptr<const std::vector<float>> weights;
  std::shared_ptr<const std::vector<std::int8_t>> codes;
  std::vector<float> multiplier, bias;
  Activation activation;
  bool activate_last = false;  ///< Add the residual before the activation, as ResNet does.
};

/// Transposed convolution: input (y, x) reaches output (y * stride - pad + row * dilation, ...).
struct Deconv {
  View input, output;
  Window window;
  int groups = 1;
  std::shared_ptr<const std::vector<float>> weights;  ///< Laid out as Conv's.
  std::vector<float> bias;
  Activation activation;
};

/// Cells outside the image never contribute a value.
struct Pool {
  using Kind = PoolKind;
  View input, output;
  Kind kind = Kind::max;
  Window window;
  int pad_bottom = 0, pad_right = 0;  ///< For `average_padded`.
};

/// Each output row and column names its coordinate in the input, already within the image. A whole number
/// copies that cell, and a fraction interpolates linearly.
struct Resize {
  View input, output;
  std::vector<float> source_y, source_x;
};

/// The views have equal dims. With strides this is every transpose, slice, broadcast and conversion.
struct Copy {
  View input, output;
};

struct Unary {
  using Kind = UnaryKind;
  View input, output;
  Kind kind = Kind::activation;
  Activation activation;
  float alpha = 1, beta = 0;
};

/// The three views have equal dims: broadcasting is a stride of 0. Comparisons give 0 or 1.
struct Binary {
  using Kind = BinaryKind;
  View a, b, output;
  Kind kind = Kind::add;
  Activation activation;
};

/// Reduces each axis on which the output has 1 and the input more. The ranks are equal.
struct Reduce {
  using Kind = ReduceKind;
  View input, output;
  Kind kind = Kind::sum;
};

struct Softmax {
  View input, output;
  int axis = 1;
};

/// a[..., m, k] x b[..., k, n]. The ranks and the leading dims are equal.
struct MatMul {
  View a, b, output;
};

/// output[i] = input[i, with indices[i] in place of `axis`]. `indices` has the output's dims, and the input
/// the same rank. A negative index counts from the end, and one out of range is clamped.
struct Gather {
  View input, indices, output;
  int axis = 0;
};

/// The best `output.dims[axis]` entries in order; the earlier of equals comes first.
struct TopK {
  View input, output, indices;
  int axis = 0;
  bool largest = true;
};

/// x * (bias + alpha / size * sum of x^2 over `size` neighbouring channels)^-beta
struct LocalResponseNorm {
  View input, output;
  int size = 5;
  float alpha = 1, beta = 0.75F, bias = 1;
};

/// One grid of a detection head. Every view is `f32`, of dims rows x columns x anchors x numbers.
struct HeadLevel {
  Coding coding;
  View boxes;                      ///< 4 * bins numbers.
  View scores;                     ///< One number for each class; or just one, with `class_ids`.
  std::optional<View> objectness;  ///< One number.
  std::optional<View> class_ids;   ///< One number.
  std::optional<View> priors;      ///< Eight numbers.
  std::vector<float> anchors;      ///< Width and height of each anchor, in network pixels.
};

/// Heads -> boxes. Every (anchor, class) whose score is above the threshold is a candidate.
struct Detect {
  std::vector<HeadLevel> levels;
  float score = 0.25F;
  std::vector<std::uint8_t> class_enabled;  ///< One entry for each class; 0 for a background class.
  Suppression suppression;
};

struct Operation {
  std::string name;  ///< The model's own name for the layer.
  std::variant<Preprocess, Conv, Deconv, Pool, Resize, Copy, Unary, Binary, Reduce, Softmax, MatMul, Gather,
               TopK, LocalResponseNorm, Detect>
      op;
};

/// `Preprocess`, if present, is first, and `Detect` last.
struct Program {
  std::vector<Buffer> buffers;
  std::vector<Operation> operations;
};

/// "f32", "f16" or "i8".
std::string to_string(Type type);

std::int64_t element_count(const View& view);

/// An image view in the layout of the fast kernels, at the start of a new buffer.
View add_image(Program& program, Type type, std::int64_t channels, std::int64_t height, std::int64_t width);

/// The channels from `first` of an image.
View slice(View image, std::int64_t first, std::int64_t count);

/// Whether `view` is an image in the layout of the fast kernels (see kChannelAlignment).
bool is_fast_image(const View& view, int alignment = kChannelAlignment);

/// Whether two views store equal values as equal bytes, so that data can move between them unconverted.
bool same_encoding(const View& a, const View& b);

/// The views that an operation reads, and those that it writes.
std::vector<const View*> inputs_of(const Operation& operation);
std::vector<const View*> outputs_of(const Operation& operation);

}  // namespace saccade::hal
