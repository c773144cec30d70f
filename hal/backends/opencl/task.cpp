// An operation has a kernel where there is a `generate` for it, or a `tasks_of`.
#include "hal/backends/opencl/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <type_traits>

#include "hal/backends/opencl/conv.h"
#include "hal/backends/opencl/detect.h"
#include "hal/backends/opencl/tokens.h"

namespace saccade::hal::opencl {
namespace {

std::string component(int axis) { return "s" + std::to_string(axis); }

/// Empty for a function that has no kernel.
std::string formula_of(const Unary& op) {
  const std::string alpha = literal(op.alpha), beta = literal(op.beta);
  switch (op.kind) {
    case UnaryKind::activation: return "x";
    case UnaryKind::negate: return "-x";
    case UnaryKind::abs: return "fabs(x)";
    case UnaryKind::exp: return "exponential(x)";
    case UnaryKind::log: return "log(x)";
    case UnaryKind::sqrt: return "sqrt(x)";
    case UnaryKind::reciprocal: return "quotient(1.f, x)";
    case UnaryKind::floor: return "floor(x)";
    case UnaryKind::ceil: return "ceil(x)";
    case UnaryKind::round: return "rint(x)";
    case UnaryKind::truncate: return "trunc(x)";
    case UnaryKind::tanh: return "tanh(x)";
    case UnaryKind::erf: return "erf(x)";
    case UnaryKind::softplus: return "x > 20.f ? x : log1p(exp(x))";
    case UnaryKind::gelu: return "0.5f * x * (1.f + erf(x * 0.707106781f))";
    case UnaryKind::gelu_tanh: return "0.5f * x * (1.f + tanh(0.797884561f * (x + 0.044715f * x * x * x)))";
    case UnaryKind::hard_mish: return "x * limited(affine(x, 0.5f, 1.f), 0.f, 1.f)";
    case UnaryKind::affine: return fmt::format("affine(x, {}, {})", alpha, beta);
    case UnaryKind::hard_sigmoid: return fmt::format("limited(affine(x, {}, {}), 0.f, 1.f)", alpha, beta);
    case UnaryKind::elu: return fmt::format("{} * (x > 0.f ? x : {} * expm1(x))", beta, alpha);
    default: return "";
  }
}

std::string formula_of(const Binary& op) {
  switch (op.kind) {
    case BinaryKind::add: return "x + y";
    case BinaryKind::subtract: return "x - y";
    case BinaryKind::multiply: return "x * y";
    case BinaryKind::divide: return "quotient(x, y)";
    case BinaryKind::power: return "y == 2.f ? x * x : pow(x, y)";
    case BinaryKind::min: return "x < y ? x : y";
    case BinaryKind::max: return "x > y ? x : y";
    case BinaryKind::prelu: return "leaky(x, y)";
    case BinaryKind::mod: return "modulo(x, y)";
    case BinaryKind::fmod: return "fmod(x, y)";
    case BinaryKind::equal: return "truth(x == y)";
    case BinaryKind::less: return "truth(x < y)";
    case BinaryKind::greater: return "truth(x > y)";
    default: return "";
  }
}

/// A work-item for each vector along `axis` of the output.
Kernel vector_kernel(std::vector<std::string> files, const View& output, int axis, const Target& target) {
  const std::int64_t size = axis < 0 ? 1 : output.dims[axis];
  const int lanes = size == 1 ? 1 : target.lanes_for(size);
  Kernel kernel(target, std::move(files), lanes);
  kernel.define("LANE_AXIS", component(std::max(axis, 0)));
  kernel.define("LANE_AXIS_SIZE", size);
  kernel.output("out", output, axis);
  kernel.walk(axes_of(output, axis, lanes));
  return kernel;
}

/// For an operation that works along `axis`, with a work-item for each cell of `cells`.
template <class Op>
Kernel axial_kernel(const char* file, const Op& op, int axis, const View& cells, const Target& target) {
  Kernel kernel(target, {file}, 1);
  kernel.define("AXIS", axis);
  kernel.define("PLACE", component(axis));
  kernel.define("LENGTH", op.input.dims[axis]);
  kernel.input("in", op.input, -1);
  kernel.output("out", op.output, -1);
  kernel.walk(axes_of(cells));
  return kernel;
}

Kernel elementwise_kernel(const View& a, const View* b, const View& output, const std::string& formula,
                          const Activation& activation, const Target& target) {
  const int axis = innermost_axis(output);
  Kernel kernel = vector_kernel({"elementwise"}, output, axis, target);
  kernel.define("FORMULA", formula);
  kernel.define_activation(activation);
  kernel.input("a", a, axis);
  if (b != nullptr)
    kernel.input("b", *b, axis);
  else
    kernel.alias("b", "a");
  return kernel;
}

Kernel generate(const Copy& op, const Target& target) {
  return elementwise_kernel(op.input, nullptr, op.output, "x", {}, target);
}

Kernel generate(const Unary& op, const Target& target) {
  const Activation activation = op.kind == UnaryKind::activation ? op.activation : Activation{};
  return elementwise_kernel(op.input, nullptr, op.output, formula_of(op), activation, target);
}

Kernel generate(const Binary& op, const Target& target) {
  return elementwise_kernel(op.a, &op.b, op.output, formula_of(op), op.activation, target);
}

template <class Op>
Kernel pool_kernel(const char* file, const Op& op, const Target& target) {
  Kernel kernel = vector_kernel({file}, op.output, 1, target);
  kernel.define_window(op.window, op.input);
  kernel.define("PAD_BOTTOM", op.pad_bottom);
  kernel.define("PAD_RIGHT", op.pad_right);
  kernel.define("AVERAGE", op.kind != PoolKind::max);
  kernel.define("COUNTS_PADDING", op.kind == PoolKind::average_padded);
  kernel.input("in", op.input, 1);
  return kernel;
}

Kernel generate(const Pool& op, const Target& target) { return pool_kernel("pool", op, target); }

Kernel generate(const PoolGradient& op, const Target& target) {
  Kernel kernel = pool_kernel("pool_gradient", op, target);
  kernel.define("POOLED_HEIGHT", op.gradient.dims[2]);
  kernel.define("POOLED_WIDTH", op.gradient.dims[3]);
  kernel.input("gradient", op.gradient, 1);
  return kernel;
}

Kernel generate(const GridSample& op, const Target& target) {
  Kernel kernel = vector_kernel({"bilinear", "grid_sample"}, op.output, 1, target);
  kernel.define_window({}, op.input);
  kernel.define("NEAREST", op.nearest);
  kernel.define("CLAMPED", op.clamped);
  kernel.define("ALIGN_CORNERS", op.align_corners);
  kernel.input("in", op.input, 1);
  kernel.input("grid", op.grid, -1);
  return kernel;
}

Kernel generate(const Resize& op, const Target& target) {
  Kernel kernel = vector_kernel({"resize"}, op.output, 1, target);
  kernel.table("source_y", "float", op.source_y);
  kernel.table("source_x", "float", op.source_x);
  kernel.input("in", op.input, 1);
  return kernel;
}

Kernel generate(const Reduce& op, const Target& target) {
  const int lane_axis = innermost_axis(op.output);
  Kernel kernel = vector_kernel({"reduce"}, op.output, lane_axis, target);
  std::vector<Axis> reduced;
  std::int64_t count = 1;
  for (int axis = static_cast<int>(op.input.dims.size()) - 1; axis >= 0; --axis) {
    if (op.output.dims[axis] == op.input.dims[axis]) continue;
    reduced.push_back({axis, op.input.dims[axis]});
    count *= op.input.dims[axis];
  }
  const ReduceKind kind = op.kind;
  kernel.define_count("LOCATE_REDUCED", reduced);
  kernel.define("COUNT", count);
  kernel.define("SUMS",
                kind == ReduceKind::sum || kind == ReduceKind::mean || kind == ReduceKind::sum_of_squares);
  kernel.define("SQUARES", kind == ReduceKind::sum_of_squares);
  kernel.define("MEAN", kind == ReduceKind::mean);
  kernel.define("LARGEST", kind == ReduceKind::max || kind == ReduceKind::arg_max);
  kernel.define("GIVES_INDEX", kind == ReduceKind::arg_max || kind == ReduceKind::arg_min);
  kernel.input("in", op.input, lane_axis);
  return kernel;
}

Kernel generate(const Softmax& op, const Target& target) {
  View rows = op.output;
  rows.dims[op.axis] = 1;
  return axial_kernel("softmax", op, op.axis, rows, target);
}

Kernel generate(const Gather& op, const Target& target) {
  Kernel kernel = axial_kernel("gather", op, op.axis, op.output, target);
  kernel.input("indices", op.indices, -1);
  return kernel;
}

Kernel generate(const TopK& op, const Target& target) {
  Kernel kernel = axial_kernel("top_k", op, op.axis, op.input, target);
  kernel.define("KEEP", op.output.dims[op.axis]);
  kernel.define("LARGEST", op.largest);
  kernel.output("indices", op.indices, -1);
  return kernel;
}

Kernel generate(const LocalResponseNorm& op, const Target& target) {
  Kernel kernel = axial_kernel("lrn", op, 1, op.output, target);
  kernel.define("SIZE", op.size);
  kernel.define("ALPHA_EACH", literal(op.alpha / static_cast<float>(op.size)));
  kernel.define("BETA", literal(op.beta));
  kernel.define("BIAS", literal(op.bias));
  return kernel;
}

Kernel generate(const MatMul& op, const Target& target) {
  const int column = static_cast<int>(op.output.dims.size()) - 1, row = column - 1;
  const std::int64_t height = op.output.dims[row], width = op.output.dims[column];
  const int lanes = target.lanes_for(width), vectors = width > lanes ? 2 : 1;
  const int rows = height >= 8 && target.device.float_lanes != 8 ? 8 : height >= 4 ? 4 : 1;
  Kernel kernel(target, {"matmul"}, lanes);
  kernel.define("ROW", component(row));
  kernel.define("COLUMN", component(column));
  kernel.define("ROW_AXIS", row);
  kernel.define("HEIGHT", height);
  kernel.define("WIDTH", width);
  kernel.define("DEPTH", op.a.dims.back());
  kernel.define("ROWS", rows);
  kernel.define("VECTORS", vectors);
  kernel.input("a", op.a, -1);
  kernel.input("b", op.b, column);
  kernel.output("out", op.output, column);
  std::vector<Axis> axes{{column, width, vectors * lanes}, {row, height, rows}};
  for (int axis = row - 1; axis >= 0; --axis) axes.push_back({axis, op.output.dims[axis]});
  kernel.walk(axes);
  return kernel;
}

Kernel generate(const Preprocess& op, const Target& target) {
  const auto colour = [](const std::array<float, 3>& n) {
    return fmt::format("(float4)({}, {}, {}, 0.f)", literal(n[0]), literal(n[1]), literal(n[2]));
  };
  Kernel kernel(target, {"preprocess"}, 4);
  kernel.define("CHANNELS", op.output.dims[1]);
  kernel.define("BGR", op.bgr);
  kernel.define("FILL", literal(op.fill));
  kernel.define("MEANS", colour(op.mean));
  kernel.define("SCALES", colour(op.scale));
  kernel.output("out", op.output, 1);
  kernel.walk({{3, op.output.dims[3]}, {2, op.output.dims[2]}});
  return kernel;
}

/// An operation that has one kernel, and no choice.
template <class Op>
auto tasks_of(const Op& op, Planning& planning)
    -> decltype(generate(op, planning.target()), std::vector<Task>()) {
  return {{{{"", [&op, target = planning.target()] { return generate(op, target); }}}}};
}

std::vector<Task> tasks_of(const Conv& op, Planning& planning) { return {conv_task(op, planning)}; }
std::vector<Task> tasks_of(const Deconv& op, Planning& planning) { return {deconv_task(op, planning)}; }
std::vector<Task> tasks_of(const Detect& op, Planning& planning) { return detect_tasks(op, planning); }

template <class Op, class = void>
constexpr bool kHasTasks = false;
template <class Op>
constexpr bool
    kHasTasks<Op, std::void_t<decltype(tasks_of(std::declval<const Op&>(), std::declval<Planning&>()))>> =
        true;

}  // namespace

bool has_kernel(const Operation& operation) {
  if (const auto* unary = std::get_if<Unary>(&operation.op)) return !formula_of(*unary).empty();
  if (const auto* binary = std::get_if<Binary>(&operation.op)) return !formula_of(*binary).empty();
  if (const auto* detect = std::get_if<Detect>(&operation.op)) return can_detect(*detect);
  return std::visit([](const auto& op) { return kHasTasks<std::decay_t<decltype(op)>>; }, operation.op);
}

std::vector<Task> plan_tasks(const Operation& operation, Planning& planning) {
  std::vector<Task> tasks;
  std::visit(
      [&]([[maybe_unused]] const auto& op) {
        if constexpr (kHasTasks<std::decay_t<decltype(op)>>) tasks = tasks_of(op, planning);
      },
      operation.op);
  return tasks;
}

}  // namespace saccade::hal::opencl
