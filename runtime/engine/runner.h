// Runs a graph and reads its tensors back, for `infer`, calibration and tests.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/engine/target.h"
#include "saccade/network.h"

namespace saccade {

/// A model planned at one size, for batches of up to `target.compile.batch`. Every value among the graph's
/// outputs can be read after a run: add those that you want before planning. The head is not decoded.
class Runner {
 public:
  enum class Feed { tensors, frames };
  enum class Order {
    row_major,
    channels_last,  ///< Axis 1 varies fastest. Images lie so in memory, so this is the quicker to read.
  };

  Runner(const Model& model, const Target& target, Feed feed);

  /// For Feed::frames, through the model's pre-processing. Waits.
  void run(const std::vector<Frame>& frames);

  /// For Feed::tensors. `input` is a position in the graph's inputs, and `values` are row-major.
  void write(std::size_t input, int sample, const float* values);
  void run(int samples);

  /// `output` is a position in the graph's outputs. An INT8 value is dequantised.
  std::vector<float> read(std::size_t output, int sample, Order order = Order::row_major);

  hal::Executable& executable() const { return *executable_; }
  /// That of most multiplies.
  const std::string& precision() const { return precision_; }

 private:
  struct Port {
    hal::View view;
    std::size_t buffer_floats;
  };

  std::vector<Port> inputs_, outputs_;
  std::unique_ptr<hal::Executable> executable_;
  std::string precision_;
  std::vector<float> staging_;  ///< One sample of one buffer.
};

/// What the installed header keeps from the library's users.
struct NetworkAccess {
  using Engine = Network::Engine;
};
using NetworkEngine = NetworkAccess::Engine;

class Network::Engine {
 public:
  explicit Engine(Model model);

  /// As Network's. Where the model's inputs have a leading 1 and the tensors' have N, those are N samples,
  /// and each output is their results joined along its first axis.
  std::vector<FloatTensor> run(const std::vector<FloatTensor>& inputs);

 private:
  int fit_inputs(const std::vector<FloatTensor>& inputs);

  Model model_;
  Target target_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace saccade
