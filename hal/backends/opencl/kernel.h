// A kernel for one shape: files of kernels/, after generated definitions that make every size a constant.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hal/backends/opencl/properties.h"
#include "hal/program/program.h"

namespace saccade::hal::opencl {

/// The text of kernels/NAME.cl, which is built in.
std::string_view kernel_file(std::string_view name);

inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
inline std::int64_t round_up(std::int64_t a, std::int64_t step) { return ceil_div(a, step) * step; }

/// The widest vector, and so how far a load may run past the last channel of a table.
constexpr int kMaxLanes = 16;

/// The numbers in a row of a table that has one for each channel.
inline std::int64_t table_row(std::int64_t channels) { return round_up(channels, kMaxLanes) + kMaxLanes; }

/// A float as OpenCL C, with the same bits.
std::string literal(float number);

/// One axis of a count through positions. Each count moves `step` cells along it.
struct Axis {
  int axis;
  std::int64_t size;
  int step = 1;
};

/// What all the kernels of an operation are generated for.
struct Target {
  const Properties& device;
  const std::vector<Buffer>& buffers;
  bool for_cpu;  ///< Wide vectors and few work-items. The harness also gives a CPU the kernels of a GPU.

  /// The lanes for vectors along an axis of this size.
  int lanes_for(std::int64_t size) const;
};

struct Argument {
  int buffer = -1;          ///< Of the program. It is passed as memory and an offset.
  std::int64_t offset = 0;  ///< In bytes.
  bool zeroed = false;      ///< The buffer is cleared before each launch.
  std::string table;        ///< Without a buffer: constant bytes.
};

class Kernel {
 public:
  /// `files` follow common.cl. The last holds the kernel, and names it.
  Kernel(const Target& target, std::vector<std::string> files, int lanes);

  void define(const std::string& name, const std::string& value);
  void define(const std::string& name, std::int64_t value) { define(name, std::to_string(value)); }
  void define_window(const Window& window, const View& input);
  /// As ACTIVATE(x).
  void define_activation(const Activation& activation);
  /// As `name`(index): the position of each index, with the first of `axes` fastest and the sample last.
  void define_count(const std::string& name, const std::vector<Axis>& axes);

  /// A work-item for each count through `axes`, in each sample: ITEMS and LOCATE.
  void walk(const std::vector<Axis>& axes);
  /// Instead, a work-group of exactly `size` for each `tile` of those counts, and `copies` of each such
  /// group.
  void group(int size, int tile, std::int64_t copies = 1);

  /// A Tensor whose vectors lie along `lane_axis`. They start at multiples of `lane_step` cells, or of the
  /// lanes.
  void input(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step = 0);
  void output(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step = 0);
  /// Another name for a Tensor, in place of one that the operation lacks.
  void alias(const std::string& name, const std::string& other);
  /// A pointer to a whole buffer, and as NAME_EACH its elements for each sample.
  void scratch(const std::string& name, const std::string& type, int size, int buffer, bool zeroed = false);

  template <class Number>
  void table(const std::string& name, const std::string& type, const std::vector<Number>& numbers) {
    add_table(name, type, {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)});
  }

  const std::string& name() const { return files_.back(); }
  std::string source() const;
  /// After them comes the number of samples.
  const std::vector<Argument>& arguments() const { return arguments_; }

  struct Grid {
    std::int64_t items = 0, copies = 1;
    int size = 1;  ///< Of a work-group.
    int tile = 0;  ///< 0 where work-items are independent, so that a work-group may be smaller.

    std::int64_t work_items(int samples) const {
      return ceil_div(items * samples, tile > 0 ? tile : size) * copies * size;
    }
  };
  const Grid& grid() const { return grid_; }

 private:
  void add_table(const std::string& name, const std::string& type, std::string bytes);
  void add_tensor(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step,
                  bool written);

  const std::vector<Buffer>* buffers_;
  std::vector<std::string> files_;
  int lanes_;
  bool channels_aligned_ = true;
  std::string definitions_, parameters_, tensors_;
  std::vector<Argument> arguments_;
  Grid grid_;
};

/// A view's axes in the order of its memory, with `step` cells to a count along `lane_axis`, which comes
/// first.
std::vector<Axis> axes_of(const View& view, int lane_axis = -1, int step = 1);

/// The axis with the shortest stride, of those with more than one cell; -1 for a scalar.
int innermost_axis(const View& view);

}  // namespace saccade::hal::opencl
