#include "hal/lower/validate.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "saccade/error.h"

namespace saccade::hal::lower {
namespace {

constexpr std::int64_t kMaxInt = std::numeric_limits<int>::max();
/// The most bytes in a buffer and elements in a view. Products of it with a batch or a window cannot
/// overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 40;
/// So many products of -128 and -128 still fit in 32 bits.
constexpr std::int64_t kMaxInt8Sum = (1 << 17) - 1;

void require(bool holds, const char* fault) {
  if (!holds) throw InputError(fault);
}

std::int64_t checked_product(const std::vector<std::int64_t>& factors) {
  std::int64_t product = 1;
  for (const std::int64_t factor : factors)
    require(!__builtin_mul_overflow(product, factor, &product) && product <= kMaxSize,
            "a tensor is too large");
  return product;
}

void check_encoding(const View& view) {
  const auto fits = [&](std::size_t size) {
    return size == 1 || (size > 1 && view.dims.size() > 1 && static_cast<std::int64_t>(size) == view.dims[1]);
  };
  require(fits(view.scale.size()) && fits(view.zero_point.size()),
          "an INT8 tensor needs one scale and zero point, or one for each channel");
  for (const float scale : view.scale)
    require(std::isnormal(scale) && scale > 0, "an INT8 scale is not a positive number");
}

void check_view(const View& view, const Program& program) {
  require(view.buffer >= 0 && view.buffer < static_cast<int>(program.buffers.size()),
          "a tensor has no buffer");
  require(view.dims.size() <= kMaxRank, "a tensor has more than 6 dimensions");
  require(view.dims.size() == view.strides.size(), "a tensor's dims and strides differ in number");
  for (const std::int64_t dim : view.dims) require(dim >= 0 && dim <= kMaxInt, "a dimension is out of range");
  if (view.type == Type::i8) check_encoding(view);
  if (checked_product(view.dims) == 0) return;

  require(view.offset >= 0 && view.offset <= kMaxSize, "a tensor lies outside its buffer");
  std::int64_t lowest = view.offset, highest = view.offset;
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis) {
    const std::int64_t stride = view.strides[axis];
    require(stride >= -kMaxSize && stride <= kMaxSize, "a tensor is too large");
    const std::int64_t reach = checked_product({std::abs(stride), view.dims[axis] - 1});
    stride < 0 ? lowest -= reach : highest += reach;
  }
  require(lowest >= 0 && (highest + 1) * size_of(view.type) <= program.buffers[view.buffer].bytes,
          "a tensor lies outside its buffer");
}

void check_same_dims(const View& a, const View& b) {
  require(a.dims == b.dims, "its tensors' shapes differ");
}

void check_axis(const View& view, int axis) {
  require(axis >= 0 && axis < static_cast<int>(view.dims.size()), "its axis is out of range");
}

void check_images(const View& input, const View& output) {
  require(input.dims.size() == 4 && output.dims.size() == 4 && input.dims[0] == output.dims[0],
          "its input and output must be images of 4 dimensions, with the same first one");
}

/// `strided` is the image whose coordinates are multiplied by the strides.
void check_window(const Window& w, const View& strided) {
  require(std::min({w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x}) >= 1,
          "a window's size, stride and dilation must be positive");
  const auto fits = [](std::int64_t cells, std::int64_t stride, std::int64_t size, std::int64_t dilation,
                       std::int64_t pad) {
    return cells * stride < kMaxInt / 4 && size * dilation < kMaxInt / 4 && std::abs(pad) < kMaxInt / 4;
  };
  require(fits(strided.dims[2], w.stride_y, w.height, w.dilation_y, w.pad_top) &&
              fits(strided.dims[3], w.stride_x, w.width, w.dilation_x, w.pad_left) &&
              std::int64_t{w.height} * w.width <= kMaxInt,
          "its window is too large");
}

/// Returns the length of each sum.
template <class Op, class Weights>
std::int64_t check_filter(const Op& op, const Weights& weights) {
  const std::int64_t inputs = op.input.dims[1], outputs = op.output.dims[1];
  require(
      op.groups >= 1 && inputs >= 1 && outputs >= 1 && inputs % op.groups == 0 && outputs % op.groups == 0,
      "its groups do not divide its channels");
  const std::int64_t length = checked_product({op.window.height, op.window.width, inputs / op.groups});
  require(length <= kMaxInt, "its window is too large");
  require(weights && static_cast<std::int64_t>(weights->size()) == checked_product({length, outputs}),
          "the number of its weights does not match its shape");
  require(op.bias.empty() || static_cast<std::int64_t>(op.bias.size()) == outputs,
          "it needs a bias for each output channel");
  return length;
}

void check(const Preprocess& op) {
  const View& image = op.output;
  require(image.dims.size() == 4 && image.dims[0] == 1 && (image.dims[1] == 1 || image.dims[1] == 3) &&
              element_count(image) > 0,
          "the network's input must be one image of 1 or 3 channels");
  require(is_fast_image(image, 4 * size_of(image.type)) && image.strides[3] == 4,
          "the network's input must have a pixel stride of 4");
}

void check(const Conv& op) {
  check_images(op.input, op.output);
  check_window(op.window, op.output);
  if (op.residual) check_same_dims(*op.residual, op.output);
  require(op.multiplier.empty() || static_cast<std::int64_t>(op.multiplier.size()) == op.output.dims[1],
          "it needs a multiplier for each output channel");
  const std::int64_t length =
      op.arithmetic == Arithmetic::floating ? check_filter(op, op.weights) : check_filter(op, op.codes);
  if (op.arithmetic != Arithmetic::int8) return;
  require(op.input.type == Type::i8, "an INT8 convolution needs an INT8 input");
  require(length <= kMaxInt8Sum, "its INT8 sums are too long for 32 bits");
}

void check(const Deconv& op) {
  check_images(op.input, op.output);
  check_window(op.window, op.input);
  check_filter(op, op.weights);
}

void check(const Pool& op) {
  check_images(op.input, op.output);
  check_window(op.window, op.output);
  require(op.input.dims[1] == op.output.dims[1], "its input and output differ in channels");
}

void check(const Resize& op) {
  check_images(op.input, op.output);
  require(op.input.dims[1] == op.output.dims[1], "its input and output differ in channels");
  for (const int axis : {2, 3}) {
    const std::vector<float>& source = axis == 2 ? op.source_y : op.source_x;
    require(static_cast<std::int64_t>(source.size()) == op.output.dims[axis],
            "it needs a coordinate for each row and column");
    for (const double at : source)
      require(at >= 0 && at <= static_cast<double>(op.input.dims[axis] - 1),
              "a coordinate is outside its input");
  }
}

void check(const Copy& op) { check_same_dims(op.input, op.output); }

void check(const Unary& op) { check_same_dims(op.input, op.output); }

void check(const Binary& op) {
  check_same_dims(op.a, op.output);
  check_same_dims(op.b, op.output);
}

void check(const Reduce& op) {
  require(std::equal(op.input.dims.begin(), op.input.dims.end(), op.output.dims.begin(), op.output.dims.end(),
                     [](std::int64_t in, std::int64_t out) { return out == in || out == 1; }),
          "its output is not a reduction of its input");
}

void check(const Softmax& op) {
  check_same_dims(op.input, op.output);
  check_axis(op.input, op.axis);
}

void check(const MatMul& op) {
  const auto &a = op.a.dims, &b = op.b.dims, &out = op.output.dims;
  const std::size_t rank = out.size();
  require(rank >= 2 && a.size() == rank && b.size() == rank &&
              std::equal(a.begin(), a.end() - 1, out.begin()) &&
              std::equal(b.begin(), b.end() - 2, out.begin()) && a.back() == b[rank - 2] &&
              b.back() == out.back(),
          "its matrices' shapes do not agree");
}

void check(const Gather& op) {
  check_same_dims(op.indices, op.output);
  check_axis(op.input, op.axis);
  require(op.input.dims.size() == op.output.dims.size(), "its input and output differ in rank");
  if (element_count(op.output) == 0) return;
  for (int axis = 0; axis < static_cast<int>(op.input.dims.size()); ++axis)
    require(op.input.dims[axis] >= (axis == op.axis ? 1 : op.output.dims[axis]), "its input is too small");
}

void check(const TopK& op) {
  check_same_dims(op.indices, op.output);
  check_axis(op.input, op.axis);
  check_axis(op.output, op.axis);
  std::vector<std::int64_t> dims = op.input.dims;
  dims[op.axis] = std::min(dims[op.axis], op.output.dims[op.axis]);
  require(dims == op.output.dims, "its output is not a part of its input");
}

void check(const LocalResponseNorm& op) {
  check_same_dims(op.input, op.output);
  check_axis(op.input, 1);
  require(op.size >= 1 && op.size < kMaxInt / 4, "its size is out of range");
}

void check_level(const HeadLevel& level, std::int64_t classes) {
  const std::vector<std::int64_t>& grid = level.boxes.dims;
  const auto check_numbers = [&](const View& view, std::int64_t numbers) {
    require(view.type == Type::f32 && view.dims.size() == 4 && view.dims[3] == numbers &&
                std::equal(view.dims.begin(), view.dims.end() - 1, grid.begin()),
            "the parts of a detection head do not agree in shape");
  };
  const BoxCoding coding = level.coding.boxes;
  require(level.coding.bins >= 1, "a head's boxes need at least one bin");
  check_numbers(level.boxes, std::int64_t{4} * level.coding.bins);
  check_numbers(level.scores, level.class_ids ? 1 : classes);
  if (level.objectness) check_numbers(*level.objectness, 1);
  if (level.class_ids) check_numbers(*level.class_ids, 1);
  if (level.priors) check_numbers(*level.priors, 8);
  if (coding == BoxCoding::grid_exp || coding == BoxCoding::grid_square)
    require(static_cast<std::int64_t>(level.anchors.size()) == 2 * grid[2],
            "a head lacks its anchors' sizes");
  if (coding == BoxCoding::prior_centre_size || coding == BoxCoding::prior_corner ||
      coding == BoxCoding::prior_corner_size)
    require(level.priors.has_value(), "a head lacks its priors");
}

void check(const Detect& op) {
  const auto classes = static_cast<std::int64_t>(op.class_enabled.size());
  require(classes > 0 && !op.levels.empty(), "a detection head needs a grid and a class");
  require(op.suppression.max_candidates > 0 && op.suppression.max_detections > 0,
          "the limits on candidates and detections must be positive");
  std::int64_t scores = 0;
  for (const HeadLevel& level : op.levels) {
    check_level(level, classes);
    scores += checked_product({level.boxes.dims[0], level.boxes.dims[1], level.boxes.dims[2], classes});
    require(scores <= kMaxInt, "a detection head has too many scores");
  }
}

void check_operation(const Program& program, const Operation& operation) {
  for (const View* view : inputs_of(operation)) check_view(*view, program);
  for (const View* view : outputs_of(operation)) {
    check_view(*view, program);
    require(!program.buffers[view->buffer].constant, "it writes to a constant");
  }
  require(!std::holds_alternative<Preprocess>(operation.op) || &operation == &program.operations.front(),
          "pre-processing must come first");
  require(!std::holds_alternative<Detect>(operation.op) || &operation == &program.operations.back(),
          "detection must come last");
  std::visit([](const auto& op) { check(op); }, operation.op);
}

}  // namespace

void validate(const Program& program, const CompileOptions& options) {
  require(options.batch >= 1, "the batch must be at least 1");
  for (const Buffer& buffer : program.buffers) {
    require(buffer.bytes >= 0 && buffer.bytes <= kMaxSize, "a tensor is too large: the limit is 1 TiB");
    require(!buffer.constant || static_cast<std::int64_t>(buffer.constant->size()) >= buffer.bytes,
            "a constant is shorter than its buffer");
  }
  for (const Operation& operation : program.operations) {
    try {
      check_operation(program, operation);
    } catch (const InputError& fault) {
      throw InputError("layer '" + operation.name + "' cannot run: " + fault.what());
    }
  }
}

}  // namespace saccade::hal::lower
