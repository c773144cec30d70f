#include "runtime/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/plan/concat_order.h"
#include "runtime/plan/conv.h"
#include "runtime/plan/program_builder.h"
#include "runtime/plan/views.h"
#include "saccade/error.h"

namespace saccade::plan {
namespace {

/// Lowers one node: a visitor of its operation.
class NodeLowering final : public op::Lowering {
 public:
  NodeLowering(const Graph& graph, const Node& node, bool int8, ProgramBuilder& builder)
      : graph_(graph), node_(node), int8_(int8), builder_(builder) {}

  void operator()(const op::Conv& /*op*/) {
    hal::Conv conv = lower_conv(graph_, node_, int8_);
    const bool depthwise = conv.groups == graph_.shape(node_.inputs[0])[1];
    const bool floating = conv.arithmetic == hal::Conv::Arithmetic::floating;
    conv.input = floating && !depthwise ? builder_.read_float_image(node_.inputs[0]) : image(0);
    if (node_.inputs.size() > 1) conv.residual = image(1);
    conv.output = output(0);
    builder_.emit(std::move(conv));
  }
  void operator()(const op::Deconv& /*op*/) {
    hal::Deconv deconv = lower_deconv(graph_, node_);
    deconv.input = image(0);
    deconv.output = output(0);
    builder_.emit(std::move(deconv));
  }
  template <class Kind>
  void operator()(const Kind& op) {
    op.lower(*this);
  }

  /// A part that Storage placed in its slot needs no copy.
  void operator()(const op::Concat& op) {
    const hal::View whole = output(0);
    std::int64_t first = 0;
    for (const ValueId part : node_.inputs) {
      const std::int64_t count = graph_.shape(part)[op.axis];
      if (count > 0) builder_.copy(builder_.read(part), views::narrow(whole, op.axis, {first, count, 1}));
      first += count;
    }
  }

  /// Fills the two ends of each axis in turn, and then the core that is left.
  void operator()(const op::Pad& op) {
    const hal::View fill = builder_.new_constant({1}, {op.value});
    hal::View core = output(0);
    for (int axis = 0; axis < static_cast<int>(op.before.size()); ++axis) {
      const std::int64_t end = core.dims[axis] - op.after[axis];
      for (const Span& span : {Span{0, op.before[axis], 1}, Span{end, op.after[axis], 1}}) {
        const hal::View border = views::narrow(core, axis, span);
        builder_.copy(views::broadcast(fill, border.dims).value(), border);
      }
      core = views::narrow(core, axis, {op.before[axis], end - op.before[axis], 1});
    }
    builder_.copy(input(0), core);
  }

  void operator()(const op::Slice& op) { builder_.alias(node_.outputs[0], views::slice(input(0), op)); }
  void operator()(const op::Expand& /*op*/) {
    builder_.alias(node_.outputs[0], builder_.read_broadcast(node_.inputs[0], dims()));
  }
  void operator()(const op::Transpose& op) {
    rearrange([&](const hal::View& view) { return views::transpose(view, op.order); });
  }
  void operator()(const op::Reshape& /*op*/) {
    rearrange([&](const hal::View& view) { return views::reshape(view, dims()); });
  }

 private:
  hal::View input(int index) override { return builder_.read(node_.inputs[index]); }
  hal::View image(int index) override { return builder_.read_image(node_.inputs[index]); }
  hal::View output(int index) override { return builder_.write(node_.outputs[index]); }
  void emit(decltype(hal::Operation::op) operation) override { builder_.emit(std::move(operation)); }

  hal::View broadcast(int index, int own) override {
    const Shape& shape = graph_.shape(node_.inputs[index]);
    Shape stacked = dims();
    std::copy(shape.end() - own, shape.end(), stacked.end() - own);
    return builder_.read_broadcast(node_.inputs[index], stacked);
  }

  Shape dims() const { return views::dense(graph_.shape(node_.outputs[0])).dims; }

  template <class Arrange>
  void rearrange(Arrange arrange) {
    std::optional<hal::View> view = arrange(input(0));
    if (!view) view = arrange(builder_.read_flat(node_.inputs[0]));
    builder_.alias(node_.outputs[0], view.value());
  }

  const Graph& graph_;
  const Node& node_;
  bool int8_;
  ProgramBuilder& builder_;
};

void lower_preprocessing(const Model& model, const Storage& storage, ProgramBuilder& builder) {
  const Graph& graph = model.graph;
  require_picture_input(model);
  const Preprocessing& how = model.preprocessing;
  const hal::View view = builder.new_input_image(storage.encoding(graph.inputs[0]));
  builder.begin("preprocess");
  builder.emit(hal::Preprocess{view, how.fit, how.bgr, how.fill, how.mean, how.scale});
  builder.alias(graph.inputs[0], view);
}

bool crosses_row_major(const Shape& shape, const PlanOptions& options) {
  return options.row_major_pictures && shape.size() == 4 && shape[1] <= kInputPixelStride;
}

/// Returns the FP32 view that the caller writes.
hal::View lower_input(const Graph& graph, ValueId value, const Storage& storage, const PlanOptions& options,
                      ProgramBuilder& builder) {
  const auto allocate = [&](const hal::View& like) {
    if (!storage.is_image(value)) return builder.new_dense(like);
    return like.dims[1] <= kInputPixelStride ? builder.new_input_image(like) : builder.new_image(like);
  };
  const bool turned = storage.is_image(value) && crosses_row_major(graph.shape(value), options);
  const hal::View dense = views::dense(graph.shape(value));
  hal::View given = turned ? builder.new_dense(dense) : allocate(dense);
  const hal::View encoding = storage.encoding(value);
  builder.make_external(given);
  builder.begin(graph.values[value].name);
  builder.alias(value,
                encoding.type == given.type && !turned ? given : builder.copy(given, allocate(encoding)));
  return given;
}

hal::View head_view(const Graph& graph, const HeadLevel& level, const HeadTensor& tensor,
                    ProgramBuilder& builder) {
  hal::View view = builder.read_fp32(tensor.value);
  const std::vector<std::int64_t> steps = view.strides;
  if (tensor.layout == HeadTensor::Layout::map)
    view.strides = {steps[2], steps[3], tensor.anchor_step * steps[1], steps[1]};
  else if (tensor.layout == HeadTensor::Layout::numbers_last)
    view.strides = {0, steps[steps.size() - 2], 0, steps.back()};
  else
    view.strides = {0, steps.back(), 0, steps[steps.size() - 2]};
  view.offset += tensor.offset * view.strides[3];
  const std::array<std::int64_t, 4> dims = dims_of(graph, level, tensor);
  view.dims.assign(dims.begin(), dims.end());
  return view;
}

hal::HeadLevel lower_level(const Graph& graph, const HeadLevel& level, ProgramBuilder& builder) {
  hal::HeadLevel lowered;
  lowered.coding = coding_of(graph, level);
  lowered.anchors = anchors_of(graph, level);
  lowered.boxes = head_view(graph, level, level.boxes, builder);
  lowered.scores = head_view(graph, level, level.scores, builder);
  if (level.objectness) lowered.objectness = head_view(graph, level, *level.objectness, builder);
  if (level.class_ids) lowered.class_ids = head_view(graph, level, *level.class_ids, builder);
  if (level.extras)
    lowered.extras = {head_view(graph, level, level.extras->numbers, builder), level.extras->coding};
  if (!level.priors.empty()) {
    Shape dims = lowered.boxes.dims;
    dims[3] = 8;
    lowered.priors = builder.new_constant(dims, priors_of(graph, level));
  }
  return lowered;
}

void lower_head(const Model& model, ProgramBuilder& builder) {
  const Head& head = *model.head;
  builder.begin("detect");
  hal::Detect detect;
  for (const HeadLevel& level : head.levels)
    detect.levels.push_back(lower_level(model.graph, level, builder));
  if (head.prototypes) {
    HeadLevel grid;
    grid.boxes = *head.prototypes;
    const hal::Coding coding = coding_of(model.graph, grid);
    detect.prototypes = {head_view(model.graph, grid, grid.boxes, builder), coding.stride_x, coding.stride_y};
  }
  detect.score = model.score;
  detect.suppression = head.suppression;
  detect.class_enabled.assign(head.classes, model.classes.empty() ? 1 : 0);
  for (const int class_id : model.classes) detect.class_enabled.at(class_id) = 1;
  if (head.background >= 0) detect.class_enabled.at(head.background) = 0;
  builder.emit(std::move(detect));
}

std::int64_t multiplies_of(const hal::Operation& operation) {
  return std::visit([](const auto& op) { return op.cost().multiplies; }, operation.op);
}

}  // namespace

void require_picture_input(const Model& model) {
  const Graph& graph = model.graph;
  const Shape shape = graph.inputs.size() == 1 ? graph.shape(graph.inputs[0]) : Shape{};
  if (shape.size() != 4 || shape[0] != 1 || (shape[1] != 1 && shape[1] != 3))
    throw InputError(
        fmt::format("{} cannot be given pictures: that needs one input, of 1 or 3 channels by rows "
                    "by columns, and it has {}",
                    model.path, graph.inputs.size() == 1 ? to_string(shape) : "several or none"));
}

void require_head(const Model& model) {
  if (model.head) return;
  throw InputError(fmt::format("{} cannot detect: {}", model.path,
                               model.why_no_head.empty() ? "it has no detection head" : model.why_no_head));
}

Plan plan_model(const Model& model, const PlanOptions& options) {
  if (options.detect) require_head(model);
  const std::vector<ValueId> head = model.head ? values_read_by(*model.head) : std::vector<ValueId>{};
  Graph graph = model.graph;
  const std::vector<ValueId>& outputs = options.detect ? options.beside_detections : model.graph.outputs;
  graph.outputs = outputs;
  if (options.detect) graph.outputs.insert(graph.outputs.end(), head.begin(), head.end());
  remove_dead_nodes(graph);
  order_concats(graph, head, options);
  const Storage storage(graph, head, options);
  ProgramBuilder builder(graph, storage);

  Plan plan;
  if (options.from_frames)
    lower_preprocessing(model, storage, builder);
  else
    for (const ValueId value : graph.inputs)
      plan.inputs.push_back(lower_input(graph, value, storage, options, builder));
  plan.origins.resize(builder.operation_count(), kNoValue);
  for (const Node& node : graph.nodes) {
    builder.begin(node.name);
    std::visit(NodeLowering(graph, node, options.int8, builder), node.op);
    plan.origins.resize(builder.operation_count(), node.outputs[0]);
  }
  for (const ValueId value : outputs) {
    builder.begin(graph.values[value].name);
    hal::View view = builder.read_fp32(value);
    if (crosses_row_major(graph.shape(value), options))
      view = builder.copy(view, builder.new_dense(views::dense(view.dims)));
    builder.make_external(plan.outputs.emplace_back(std::move(view)));
  }
  if (options.detect) lower_head(model, builder);
  plan.origins.resize(builder.operation_count(), kNoValue);
  plan.program = builder.finish();
  return plan;
}

std::string precision_of(const hal::Operation& operation) {
  const auto* conv = std::get_if<hal::Conv>(&operation.op);
  if (conv != nullptr && conv->arithmetic == hal::Conv::Arithmetic::binary) return "1bit";
  if (conv != nullptr && conv->arithmetic == hal::Conv::Arithmetic::int8) return "int8";
  const std::vector<const hal::View*> inputs = hal::inputs_of(operation);
  const hal::Type type = (inputs.empty() ? hal::outputs_of(operation) : inputs).at(0)->type;
  if (type == hal::Type::i8 && multiplies_of(operation) == 0) return "int8";
  return type == hal::Type::f16 ? "fp16" : "fp32";
}

std::string precision_of(const hal::Program& program) {
  std::map<std::string, std::int64_t> multiplies{{"fp32", 0}};
  for (const hal::Operation& operation : program.operations)
    if (const std::int64_t count = multiplies_of(operation); count > 0)
      multiplies[precision_of(operation)] += count;
  return std::max_element(multiplies.begin(), multiplies.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

}  // namespace saccade::plan
