// A model planned and compiled for one input size and one batch.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine/input_size.h"
#include "runtime/engine/target.h"

namespace saccade::engine {

enum class Order {
  row_major,
  channels_last,  ///< Axis 1 varies fastest. Images lie so in memory, so this is the quicker to read.
};

class CompiledModel {
 public:
  CompiledModel(const Model& model, const Target& target, const plan::PlanOptions& options);

  hal::Executable& executable() const { return *executable_; }
  Size size() const { return size_; }
  const std::string& precision() const { return precision_; }

  /// `input` is a position in the graph's inputs, and `values` are row-major.
  void write(std::size_t input, int sample, const float* values);
  /// `output` is a position in the plan's outputs. An INT8 value is dequantised.
  std::vector<float> read(std::size_t output, int sample, Order order);
  /// Every output, with its name and shape.
  std::vector<FloatTensor> read_all(int sample);

 private:
  struct Port {
    std::string name;
    Shape shape;
    hal::View view;
    std::size_t buffer_floats;
  };

  Size size_;
  std::vector<Port> inputs_, outputs_;
  std::unique_ptr<hal::Executable> executable_;
  std::string precision_;
  std::vector<float> staging_;  ///< One sample of one buffer.
};

}  // namespace saccade::engine
