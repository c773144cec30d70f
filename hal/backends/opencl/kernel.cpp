#include "hal/backends/opencl/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/join.h"
#include "hal/lower/arena.h"
#include "hal/lower/coding_table.h"

namespace saccade::hal::opencl {
namespace {

constexpr int kSampleAxis = 6, kPositionSize = 8;
constexpr int kGpuLanes = 4, kGpuGroup = 128, kCpuGroup = 16;

std::string position_of(const std::vector<std::string>& parts) { return "(Position)(" + join(parts) + ")"; }

std::string upper_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace

std::string literal(float number) { return fmt::format("as_float({:#x}u)", bit_cast<std::uint32_t>(number)); }

int Target::lanes_for(std::int64_t size) const {
  int lanes = kGpuLanes;
  while (for_cpu && 2 * lanes <= std::min(device.float_lanes, kMaxLanes) &&
         size % (std::int64_t{2} * lanes) == 0)
    lanes *= 2;
  return lanes;
}

Kernel::Kernel(const Target& target, std::vector<std::string> files, int lanes)
    : buffers_(&target.buffers), files_(std::move(files)), lanes_(lanes) {
  grid_.size = target.for_cpu ? kCpuGroup : kGpuGroup;
  define("KERNEL", name() + "_kernel");
  define("LANES", lanes);
  define("WIDE(name)", lanes == 1 ? "name" : "name##" + std::to_string(lanes));
  define("FOR_CPU", target.for_cpu);
  define("EXACT_DIVISION", target.device.exact_division);
  define("FAST_FMA", target.device.fast_fma && !target.device.is_cpu);
}

void Kernel::define(const std::string& name, const std::string& value) {
  definitions_ += fmt::format("#define {} {}\n", name, value);
}

void Kernel::define_window(const Window& window, const View& input) {
  define("WINDOW_HEIGHT", window.height);
  define("WINDOW_WIDTH", window.width);
  define("STRIDE_Y", window.stride_y);
  define("STRIDE_X", window.stride_x);
  define("PAD_TOP", window.pad_top);
  define("PAD_LEFT", window.pad_left);
  define("DILATION_Y", window.dilation_y);
  define("DILATION_X", window.dilation_x);
  define("IN_HEIGHT", input.dims[2]);
  define("IN_WIDTH", input.dims[3]);
}

void Kernel::define_activation(const Activation& activation) {
  const std::string alpha = literal(activation.alpha), beta = literal(activation.beta);
  const auto formula = [&]() -> std::string {
    switch (activation.kind) {
      case Activation::identity: break;
      case Activation::leaky: return fmt::format("leaky(x, {})", alpha);
      case Activation::clip: return fmt::format("limited(x, {}, {})", alpha, beta);
      case Activation::hard_swish: return "hard_swish(x)";
      case Activation::logistic: return "sigmoid(x)";
      case Activation::silu: return "silu(x)";
      case Activation::mish: return "mish(x)";
    }
    return "(x)";
  };
  define("ACTIVATE(x)", formula());
}

void Kernel::define_count(const std::string& name, const std::vector<Axis>& axes) {
  std::vector<std::string> parts(kPositionSize, "0");
  std::int64_t inner = 1;
  for (const Axis& axis : axes) {
    const std::int64_t counts = std::max<std::int64_t>(ceil_div(axis.size, axis.step), 1);
    parts[axis.axis] = fmt::format("(int)((i) / {}u % {}u * {}u)", inner, counts, axis.step);
    inner *= counts;
  }
  parts[kSampleAxis] = fmt::format("(int)((i) / {}u)", inner);
  define(name + "(i)", position_of(parts));
}

void Kernel::walk(const std::vector<Axis>& axes) {
  grid_.items = 1;
  for (const Axis& axis : axes) grid_.items *= ceil_div(axis.size, axis.step);
  define("ITEMS", fmt::format("{}u", std::max<std::int64_t>(grid_.items, 1)));
  define_count("LOCATE", axes);
}

void Kernel::group(int size, int tile, std::int64_t copies) {
  grid_ = {grid_.items, copies, size, tile};
  define("GROUP_SIZE", size);
}

void Kernel::add_table(const std::string& name, const std::string& type, std::string bytes) {
  parameters_ += fmt::format("global const {}* restrict {}, ", type, name);
  arguments_.push_back({-1, 0, false, std::move(bytes)});
}

void Kernel::add_tensor(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step,
                        bool written) {
  const int size = size_of(view.type);
  parameters_ += fmt::format("global {}char* restrict {}_buffer, ulong {}_offset, ", written ? "" : "const ",
                             name, name);
  arguments_.push_back({view.buffer, view.offset * size});

  const std::int64_t sample = lower::sample_stride((*buffers_)[view.buffer]) / size;
  const std::int64_t lane_stride = lane_axis < 0 || view.dims[lane_axis] == 1 ? 1 : view.strides[lane_axis];
  bool aligned =
      lane_stride == 1 && view.offset % lanes_ == 0 && sample % lanes_ == 0 && lane_step % lanes_ == 0;
  channels_aligned_ = channels_aligned_ && lane_step % lanes_ == 0;
  std::vector<std::string> strides(kPositionSize, "0");
  strides[kSampleAxis] = std::to_string(sample);
  for (int axis = 0; axis < static_cast<int>(view.dims.size()); ++axis) {
    if (view.dims[axis] <= 1) continue;
    strides[axis] = std::to_string(view.strides[axis]);
    aligned = aligned && (axis == lane_axis || view.strides[axis] % lanes_ == 0);
  }

  const std::size_t channels = std::max(view.scale.size(), view.zero_point.size()),
                    row = table_row(static_cast<std::int64_t>(channels));
  const bool coded = view.type == Type::i8, each = coded && channels > 1;
  if (coded) table(name + "_coding", "float", lower::coding_table(view, row));
  tensors_ += fmt::format(
      "const Tensor {0} = {{(global char*){0}_buffer + {0}_offset, {1}, {2}, {3}, {4:d}, {5}, {6}, "
      "{7:d}, {8:d}, 0, 0}}; ",
      name, upper_case(to_string(view.type)), position_of(strides), lane_stride, aligned,
      coded ? name + "_coding" : "0", row, each, each && lane_axis == 1);
}

void Kernel::input(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step) {
  add_tensor(name, view, lane_axis, lane_step, false);
}

void Kernel::output(const std::string& name, const View& view, int lane_axis, std::int64_t lane_step) {
  add_tensor(name, view, lane_axis, lane_step, true);
}

void Kernel::alias(const std::string& name, const std::string& other) {
  tensors_ += fmt::format("const Tensor {} = {}; ", name, other);
}

void Kernel::scratch(const std::string& name, const std::string& type, int size, int buffer, bool zeroed) {
  parameters_ += fmt::format("global char* {0}_buffer, ulong {0}_offset, ", name);
  arguments_.push_back({buffer, 0, zeroed});
  tensors_ += fmt::format("global {1}* const {0} = (global {1}*)({0}_buffer + {0}_offset); ", name, type);
  define(upper_case(name) + "_EACH", lower::sample_stride((*buffers_)[buffer]) / size);
}

std::string Kernel::source() const {
  std::string text =
      fmt::format("{}#define CHANNELS_ALIGNED {:d}\n#define PARAMETERS {}int samples\n#define TENSORS {}\n{}",
                  definitions_, channels_aligned_, parameters_, tensors_, kernel_file("common"));
  for (const std::string& file : files_) text += kernel_file(file);
  return text;
}

std::vector<Axis> axes_of(const View& view, int lane_axis, int step) {
  std::vector<Axis> axes;
  for (int axis = static_cast<int>(view.dims.size()) - 1; axis >= 0; --axis)
    axes.push_back({axis, view.dims[axis], axis == lane_axis ? step : 1});
  const auto rank = [&](const Axis& a) {
    return std::make_tuple(a.axis != lane_axis, a.size == 1, std::llabs(view.strides[a.axis]));
  };
  std::stable_sort(axes.begin(), axes.end(), [&](const Axis& a, const Axis& b) { return rank(a) < rank(b); });
  return axes;
}

int innermost_axis(const View& view) { return view.dims.empty() ? -1 : axes_of(view).front().axis; }

}  // namespace saccade::hal::opencl
