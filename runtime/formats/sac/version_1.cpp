// Version 1, which release 0.1 wrote: fields by position, and choices by number. This description is final.
// The members that it does not name keep their defaults.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "runtime/formats/sac/contents.h"

namespace saccade::sac {
namespace {

class PositionalReader {
 public:
  explicit PositionalReader(std::string_view file) : bytes_(file) {}

  void read_all(Model& model) {
    get(model);
    if (position_ != bytes_.size()) fail("there is more after the model's end");
  }

 private:
  template <class... Members>
  void each(Members&... members) {
    (get(members), ...);
  }

  void get(Model& x) {
    each(x.family, x.verdict, x.preprocessing, x.labels, x.score, x.classes, x.why_fixed_size, x.why_no_head,
         x.hints.activation_bits, x.head, x.graph);
  }
  void get(Preprocessing& x) {
    using E = hal::Preprocess::Fit;
    x.fit = choice({E::stretch, E::letterbox, E::top_left});
    each(x.bgr, x.fill, x.mean, x.scale);
  }

  void get(Head& x) { each(x.levels, x.classes, x.background, x.suppression); }
  void get(HeadLevel& x) {
    using E = HeadLevel::Strides;
    get(x.coding);
    x.strides = choice({E::stated, E::grid, E::input});
    each(x.anchor_count, x.anchors, x.anchors_in_cells, x.boxes, x.scores, x.objectness, x.class_ids,
         x.priors);
  }
  void get(hal::Coding& x) {
    using E = hal::BoxCoding;
    using F = hal::ScoreFunction;
    x.boxes = choice({E::grid_exp, E::grid_square, E::distances, E::prior_centre_size, E::prior_corner,
                      E::prior_corner_size, E::centre_size, E::corners_xy, E::corners_yx});
    each(x.box_logits, x.xy_scale, x.bins, x.stride_x, x.stride_y);
    x.scores = choice({F::none, F::logistic, F::softmax});
    x.objectness = choice({F::none, F::logistic});
  }
  void get(HeadTensor& x) {
    using E = HeadTensor::Layout;
    get(x.value);
    x.layout = choice({E::map, E::numbers_last, E::numbers_first});
    each(x.offset, x.anchor_step, x.count);
  }
  void get(PriorBoxes& x) {
    each(x.map, x.sizes, x.variances, x.offset, x.step_x, x.step_y, x.image_width, x.image_height, x.clip);
  }
  void get(hal::Suppression& x) {
    each(x.enabled, x.across_classes, x.iou, x.distance_power, x.eta, x.class_top_k, x.max_candidates,
         x.max_detections);
  }

  void get(Graph& x) { each(x.values, x.nodes, x.inputs, x.outputs); }
  void get(Value& x) { each(x.name, x.shape, x.constant, x.quantisation); }
  void get(Quantisation& x) { each(x.scale, x.zero_point); }
  void get(Node& x) {
    each(x.name, x.inputs, x.outputs);
    x.op = choice<Op>({op::Conv{}, op::Deconv{}, op::Pool{}, op::Resize{}, op::Unary{}, op::Binary{},
                       op::Reduce{}, op::Softmax{}, op::MatMul{}, op::Gather{}, op::TopK{},
                       op::LocalResponseNorm{}, op::Concat{}, op::Slice{}, op::Transpose{}, op::Reshape{},
                       op::Expand{}, op::Pad{}});
    std::visit([this](auto& operation) { this->attributes(operation); }, x.op);
  }

  void get(hal::Window& x) {
    each(x.height, x.width, x.stride_y, x.stride_x, x.pad_top, x.pad_left, x.dilation_y, x.dilation_x);
  }
  void get(op::Border& x) {
    using E = op::Border::Rule;
    each(x.pad_bottom, x.pad_right);
    x.rule = choice({E::floor, E::ceil, E::same_upper, E::same_lower});
  }
  void get(hal::Activation& x) {
    using E = hal::Activation::Kind;
    x.kind = choice({E::identity, E::leaky, E::clip, E::hard_swish, E::logistic, E::silu, E::mish});
    each(x.alpha, x.beta);
  }
  void get(op::Slice::Range& x) { each(x.axis, x.start, x.end, x.step); }

  void attributes(op::Conv& x) {
    each(x.filters, x.groups, x.window, x.border, x.weights, x.bias, x.activation, x.activate_last, x.binary);
    if (!flag()) return;
    x.int8 = op::Conv::Int8{};
    if (x.binary) {
      const std::size_t count = length();
      x.int8->codes = unpack_signs(take(length()), count);
    } else {
      get(x.int8->codes);
    }
    each(x.int8->multiplier, x.int8->bias);
  }
  void attributes(op::Deconv& x) {
    each(x.filters, x.groups, x.window, x.pad_bottom, x.pad_right, x.weights, x.bias, x.activation);
  }
  void attributes(op::Pool& x) {
    using E = hal::Pool::Kind;
    x.kind = choice({E::max, E::average, E::average_padded});
    each(x.window, x.border);
  }
  void attributes(op::Resize& x) {
    using E = op::Resize::Sampling;
    using C = op::Resize::Coordinates;
    x.sampling = choice({E::floor, E::ceil, E::round_prefer_floor, E::round_prefer_ceil, E::linear});
    x.coordinates = choice({C::asymmetric, C::half_pixel, C::half_pixel_symmetric, C::pytorch_half_pixel,
                            C::tf_half_pixel, C::align_corners});
    each(x.scale_y, x.scale_x, x.height, x.width);
  }
  void attributes(op::Unary& x) {
    using E = hal::Unary::Kind;
    x.kind = choice({E::activation, E::negate,     E::abs,    E::exp,          E::log,
                     E::sqrt,       E::reciprocal, E::floor,  E::ceil,         E::round,
                     E::truncate,   E::tanh,       E::erf,    E::softplus,     E::gelu,
                     E::gelu_tanh,  E::hard_mish,  E::affine, E::hard_sigmoid, E::elu});
    each(x.activation, x.alpha, x.beta);
  }
  void attributes(op::Binary& x) {
    using E = hal::Binary::Kind;
    x.kind = choice({E::add, E::subtract, E::multiply, E::divide, E::power, E::min, E::max, E::prelu, E::mod,
                     E::fmod, E::equal, E::less, E::greater});
    get(x.activation);
  }
  void attributes(op::Reduce& x) {
    using E = hal::Reduce::Kind;
    x.kind = choice({E::sum, E::mean, E::min, E::max, E::sum_of_squares, E::arg_max, E::arg_min});
    get(x.axes);
  }
  void attributes(op::Softmax& x) { get(x.axis); }
  void attributes(op::Gather& x) { get(x.axis); }
  void attributes(op::TopK& x) { each(x.axis, x.k, x.largest); }
  void attributes(op::LocalResponseNorm& x) { each(x.size, x.alpha, x.beta, x.bias); }
  void attributes(op::Concat& x) { get(x.axis); }
  void attributes(op::Slice& x) { get(x.ranges); }
  void attributes(op::Transpose& x) { get(x.order); }
  void attributes(op::Reshape& x) { each(x.dims, x.stride); }
  void attributes(op::Expand& x) { get(x.dims); }
  void attributes(op::Pad& x) { each(x.before, x.after, x.value); }
  /// MatMul has none, and later operations do not occur.
  template <class Operation>
  void attributes(Operation& /*x*/) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  void get(Number& number) {
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    if (std::isnan(number)) fail("a number is NaN");
  }

  void get(bool& value) { value = flag(); }
  void get(std::string& text) { text = take(length()); }

  template <class Item>
  void get(std::vector<Item>& list) {
    const std::size_t count = length();
    if constexpr (std::is_arithmetic_v<Item>) {
      const std::string_view numbers = take(count * sizeof(Item));
      list.resize(count);
      std::copy(numbers.begin(), numbers.end(), reinterpret_cast<char*>(list.data()));
      if (std::any_of(list.begin(), list.end(), [](Item x) { return std::isnan(x); }))
        fail("a number is NaN");
    } else {
      items_ += count;
      if (items_ > kMaxItems) fail("there are too many layers, tensors and labels");
      for (std::size_t i = 0; i < count; ++i) get(list.emplace_back());
    }
  }

  template <std::size_t Size>
  void get(std::array<float, Size>& numbers) {
    for (float& number : numbers) get(number);
  }

  template <class Held>
  void get(std::optional<Held>& value) {
    if (flag()) get(value.emplace());
  }

  template <class Held>
  void get(std::shared_ptr<const Held>& value) {
    std::optional<Held> held;
    get(held);
    if (held) value = std::make_shared<const Held>(std::move(*held));
  }

  template <class Choice>
  Choice choice(std::initializer_list<Choice> choices) {
    const auto number = static_cast<std::uint8_t>(take(1)[0]);
    if (number >= choices.size()) fail("a field has a value that this version does not define");
    return choices.begin()[number];
  }

  bool flag() { return choice({false, true}); }

  std::size_t length() {
    std::uint32_t count = 0;
    get(count);
    return count;
  }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size() - position_) fail("a field runs past the end");
    return bytes_.substr(std::exchange(position_, position_ + count), count);
  }

  [[noreturn]] void fail(const char* cause) const {
    throw InputError(fmt::format("at byte {}, {}", position_, cause));
  }

  std::string_view bytes_;
  std::size_t position_ = kHeaderBytes;
  std::size_t items_ = 0;
};

}  // namespace

void read_version_1(std::string_view file, Model& model) { PositionalReader(file).read_all(model); }

}  // namespace saccade::sac
