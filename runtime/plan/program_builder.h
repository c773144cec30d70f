// A program in the making: its buffers, and where each value of the graph lies in them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/plan/storage.h"

namespace saccade::plan {

/// The pixel stride of the network's input (see hal::kChannelAlignment).
constexpr int kInputPixelStride = 4;

class ProgramBuilder {
 public:
  /// Both must outlive this.
  ProgramBuilder(const Graph& graph, const Storage& storage);

  /// Names the operations that follow.
  void begin(const std::string& name) { name_ = name; }
  void emit(decltype(hal::Operation::op) op);

  /// A new buffer for `like`'s dims and encoding.
  hal::View new_dense(const hal::View& like);
  hal::View new_image(const hal::View& like);
  hal::View new_input_image(const hal::View& like);
  hal::View new_constant(const Shape& dims, const std::vector<float>& numbers);
  /// Copies `from` to `to`, and returns `to`.
  hal::View copy(const hal::View& from, const hal::View& to);
  void make_external(const hal::View& view) { program_.buffers[view.buffer].external = true; }

  /// Where a node is to write the value.
  hal::View write(ValueId value);
  /// Says that the value is the numbers of `view`. They are copied only if their encoding is not the value's.
  void alias(ValueId value, const hal::View& view);

  hal::View read(ValueId value);
  /// In the layout of the fast kernels, which may take a copy.
  hal::View read_image(ValueId value);
  /// For a floating-point convolution. An INT8 image is widened where the plan has FP16: tensor cores take no
  /// mix.
  hal::View read_float_image(ValueId value);
  /// A row-major copy with no scales for its channels, which strides can then reshape in any way.
  hal::View read_flat(ValueId value);
  hal::View read_broadcast(ValueId value, const Shape& dims);
  hal::View read_fp32(ValueId value);

  std::size_t operation_count() const { return program_.operations.size(); }
  hal::Program finish() { return std::move(program_); }

 private:
  bool is_input(ValueId value) const;
  hal::View in_new_buffer(hal::View view);
  hal::View new_like(ValueId value, const hal::View& like);
  /// `make`'s result the first time that it is asked for, and the same view afterwards.
  template <class Make>
  hal::View once(std::map<ValueId, hal::View>& made, ValueId value, Make make);

  const Graph& graph_;
  const Storage& storage_;
  hal::Program program_;
  std::string name_;
  std::map<ValueId, hal::View> homes_, images_, widened_, flats_, fp32s_;
  std::map<int, int> block_buffers_;
};

}  // namespace saccade::plan
