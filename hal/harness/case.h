// One configuration of the harness, and the parts that configurations are drawn from.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "base/split_mix.h"
#include "hal/device/backend.h"
#include "hal/portable/tensor.h"

namespace saccade::hal::harness {

using Bytes = std::vector<std::uint8_t>;
using Dims = std::vector<std::int64_t>;

/// The bytes of every external buffer, as [sample][buffer].
using Contents = std::vector<std::vector<Bytes>>;

struct Case {
  Program program;
  CompileOptions options;
  Contents contents;        ///< Before the run. It has fewer samples than the batch, at times.
  std::vector<Slot> slots;  ///< For `Preprocess`.
  /// A value may be wrong by `tolerance` * (1 + its size), and by one step of its type. 0 means identical.
  float tolerance = 0;
};

struct Outcome {
  Contents contents;
  std::vector<SampleResult> results;
};

/// With `twice`, the outcome is that of a second run, which finds whatever the first left behind.
Outcome execute(const Case& test, Backend& backend, Executable& executable, bool twice);

/// Says where `got` first differs from `wanted` by more than the case allows; empty when it does not.
std::string compare(const Case& test, const Outcome& wanted, const Outcome& got);

/// The operations and their shapes, in a line.
std::string describe(const Case& test);

/// Calls `visit` for each element of a view, the last axis fastest. The offset includes the view's own.
void for_each_cell(const View& view, const std::function<void(Cell)>& visit);

class Random : public SplitMix64 {
 public:
  using SplitMix64::SplitMix64;

  /// Both ends are included.
  int between(int low, int high) { return low + static_cast<int>((bits() >> 32) * (high - low + 1) >> 32); }
  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(bits() >> 40) / (1 << 24);
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }
};

/// Draws one case. Values are of the order of 1, and everything round a view is NaN or junk.
class Draft : public Random {
 public:
  explicit Draft(int number);

  /// From 0: families step through their kinds with it, so that none is missed.
  int serial() const { return serial_; }
  Program& program() { return case_.program; }

  Type any_type() { return pick({Type::f32, Type::f16, Type::i8}); }
  /// `usual`, but now and then another.
  Type mostly(Type usual) { return one_in(6) ? any_type() : usual; }
  int channels(int most = 300);
  Activation activation(bool piecewise_linear = false);

  /// An external image: mostly in the fast layout, alone or as a slice of a wider one; now and then in
  /// another.
  View image(Type type, std::int64_t channels, std::int64_t height, std::int64_t width);
  /// An image that is not external, in the fast layout.
  View intermediate(Type type, std::int64_t channels, std::int64_t height, std::int64_t width);
  /// The network's input, with its pixel stride of 4.
  View network_input(Type type, std::int64_t channels, std::int64_t height, std::int64_t width,
                     bool external);
  /// An external tensor whose axes may be in any order, padded or reversed.
  View tensor(Type type, const Dims& dims);
  /// A dense view of a new external buffer.
  View dense(Type type, const Dims& dims);

  /// Gives every sample of a view values from -2 to 2, or any codes.
  View filled(View view);
  /// Gives every sample of a view these values, in the order of `for_each_cell`.
  View filled(View view, const std::function<float()>& next);
  /// Turns the buffer of a filled view into a constant.
  void freeze(const View& view);

  /// A slot for each sample: a whole frame or a region, and at times of the frame before.
  void add_slots();
  void allow(float tolerance);

  template <class Op>
  void add(Op op) {
    program().operations.push_back({"op" + std::to_string(program().operations.size()), std::move(op)});
  }

  Case finish() { return std::move(case_); }

 private:
  /// Gives the newest buffer's view its scales, and the buffer its junk.
  View adopt(View view, bool external);
  Frame frame();
  Region region(const Frame& frame);

  int serial_;
  Case case_;
};

/// A backend may approximate the activations that are not piecewise linear by so much, unless it is in FP32.
constexpr float kSmoothTolerance = 2e-3F;
/// For sums in another order, and for functions that the C libraries round differently.
constexpr float kFloatTolerance = 1e-4F;

/// What the activation adds to the tolerance of an operation whose input has this type.
float tolerance_of(const Activation& activation, Type type);

/// Fills `output` from a slot for each sample.
void add_preprocess(Draft& draft, const View& output);

/// Gives a convolution weights, multipliers and biases with which its sums are of the order of 1.
void draw_weights(Draft& draft, Conv& conv);

/// A coding for a head's extras, which steps through the kinds, and how many numbers an anchor then has.
ExtraCoding draw_extra_coding(Draft& draft);
int draw_extra_count(Draft& draft, const ExtraCoding& coding);
/// Gives a head whose levels have extras the prototypes that it needs, if any.
void draw_prototypes(Draft& draft, Detect& detect);

// The families. Those with a type draw convolutions in its arithmetic.
void draw_conv(Draft& draft, Type type);
void draw_depthwise(Draft& draft, Type type);
void draw_first_conv(Draft& draft, Type type);
void draw_chain(Draft& draft, Type type);
void draw_fused(Draft& draft);
void draw_lean(Draft& draft);
void draw_tailed(Draft& draft);
void draw_doubled(Draft& draft);
void draw_stem(Draft& draft);
void draw_frame_stem(Draft& draft);
void draw_winograd(Draft& draft);
void draw_binary_conv(Draft& draft);
void draw_deconv(Draft& draft);
void draw_pool(Draft& draft);
void draw_pool_gradient(Draft& draft);
void draw_resize(Draft& draft);
void draw_preprocess(Draft& draft);
void draw_copy(Draft& draft);
void draw_unary(Draft& draft);
void draw_binary(Draft& draft);
void draw_reduce(Draft& draft);
void draw_softmax(Draft& draft);
void draw_matmul(Draft& draft);
void draw_gather(Draft& draft);
void draw_top_k(Draft& draft);
void draw_response_norm(Draft& draft);
void draw_grid_sample(Draft& draft);
void draw_layer_norm(Draft& draft);
void draw_attention(Draft& draft);
void draw_deformable_attention(Draft& draft);
void draw_detect(Draft& draft);
void draw_head_layers(Draft& draft);
void draw_extras(Draft& draft);
void draw_head_layers_with_extras(Draft& draft);

}  // namespace saccade::hal::harness
