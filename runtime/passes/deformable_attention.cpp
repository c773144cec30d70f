// Deformable attention, from a GridSample for each level, their weighted sum, and the arithmetic of their
// grids.
#include <algorithm>

#include "runtime/passes/rewriter.h"
#include "runtime/plan/views.h"

namespace saccade::passes {
namespace {

/// Back through slices, transposes and reshapes, as far as strides can follow.
Derived derivation_of(const Rewriter& graph, ValueId value) {
  std::vector<const Node*> steps;
  while (true) {
    const Node* node = graph.writer<op::Reshape>(value);
    if (node == nullptr) node = graph.writer<op::Transpose>(value);
    if (node == nullptr) node = graph.writer<op::Slice>(value);
    if (node == nullptr) break;
    steps.push_back(node);
    value = node->inputs[0];
  }
  Derived derived{value, plan::views::dense(graph.shape(value))};
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const ValueId output = (*step)->outputs[0];
    const std::optional<hal::View> view = view_after(**step, derived.view, graph.shape(output));
    derived = view ? Derived{derived.base, *view} : Derived{output, plan::views::dense(graph.shape(output))};
  }
  return derived;
}

/// Places from 0 to 1, as shift + gain * centres + factors * offsets * sizes. It starts as a grid from -1 to
/// 1, and takes in as much as it can of the arithmetic that made that.
class Places {
 public:
  /// `grid` has, for each query, x and y of each point of each head.
  Places(Rewriter& graph, ValueId grid, std::int64_t queries)
      : graph_(graph),
        queries_(queries),
        offsets_(grid),
        factors_(element_count(graph.shape(grid)) / queries, 0.5F) {
    while (absorb_step()) {
    }
  }

  ValueId offsets() const {
    const auto channels = static_cast<std::int64_t>(factors_.size());
    return graph_.add(op::Binary{Kind::multiply},
                      {graph_.to_tokens(offsets_, channels), graph_.constant({1, channels, 1, 1}, factors_)});
  }

  ValueId centres() const {
    if (centres_ == kNoValue) return filled(shift_);
    return graph_.add(op::Unary{hal::Unary::Kind::affine, {}, gain_, shift_},
                      {graph_.to_tokens(centres_, 2)});
  }

  ValueId sizes() const { return sizes_ == kNoValue ? filled(1) : graph_.to_tokens(sizes_, 2); }

 private:
  using Kind = hal::Binary::Kind;

  ValueId filled(float number) const {
    return graph_.constant({1, 2, 1, queries_}, std::vector<float>(2 * queries_, number));
  }

  bool absorb_step() {
    const ValueId value = graph_.before_reshapes(offsets_);
    const Node* node = graph_.writer<op::Binary>(value);
    if (node == nullptr) return false;
    const auto& op = std::get<op::Binary>(node->op);
    const Shape shape = graph_.shape(value);
    const int first = graph_.shape(node->inputs[0]) == shape ? 0 : 1;
    const bool commutes = op.kind == Kind::add || op.kind == Kind::multiply;
    const auto query_axis =
        std::find_if(shape.begin(), shape.end(), [](std::int64_t dim) { return dim > 1; });
    if (op.activation.kind != hal::Activation::identity || graph_.shape(node->inputs[first]) != shape ||
        (first == 1 && !commutes) || *query_axis != queries_ || shape.back() != 2 ||
        query_axis + 1 == shape.end())
      return false;
    const ValueId other = node->inputs[1 - first];
    const hal::View view = plan::views::broadcast(plan::views::dense(graph_.shape(other)), shape).value();
    Shape per_query(shape.size());
    per_query[query_axis - shape.begin()] = 2;
    per_query.back() = 1;
    const bool absorbed = has_strides(view, per_query)
                              ? absorb_boxes(op.kind, other)
                              : view.strides[query_axis - shape.begin()] == 0 &&
                                    absorb_constant(op.kind, graph_.numbers(other), view);
    if (absorbed) offsets_ = node->inputs[first];
    return absorbed;
  }

  /// Whether a term would be scaled by one number.
  bool can_add() const {
    return sizes_ == kNoValue &&
           std::all_of(factors_.begin(), factors_.end(), [&](float factor) { return factor == factors_[0]; });
  }

  bool absorb_boxes(Kind kind, ValueId pairs) {
    if (kind == Kind::multiply && sizes_ == kNoValue) {
      sizes_ = pairs;
    } else if (kind == Kind::add && centres_ == kNoValue && can_add()) {
      centres_ = pairs;
      gain_ = factors_[0];
    } else {
      return false;
    }
    return true;
  }

  bool absorb_constant(Kind kind, const Floats& numbers, const hal::View& view) {
    if (!numbers) return false;
    if (kind == Kind::add || kind == Kind::subtract) {
      if (numbers->size() != 1 || !can_add()) return false;
      shift_ += (kind == Kind::add ? factors_[0] : -factors_[0]) * numbers->front();
      return true;
    }
    if (kind != Kind::multiply && kind != Kind::divide) return false;
    for (std::size_t channel = 0; channel < factors_.size(); ++channel) {
      auto rest = static_cast<std::int64_t>(channel);
      std::int64_t position = 0;
      for (std::size_t axis = view.dims.size(); axis-- > 0; rest /= view.dims[axis])
        position += rest % view.dims[axis] * view.strides[axis];
      factors_[channel] *= kind == Kind::multiply ? (*numbers)[position] : 1 / (*numbers)[position];
    }
    return true;
  }

  Rewriter& graph_;
  std::int64_t queries_;
  ValueId offsets_, centres_ = kNoValue, sizes_ = kNoValue;
  std::vector<float> factors_;
  float gain_ = 1, shift_ = 0.5F;
};

/// The GridSamples whose outputs are joined along the last axis of `value`: heads x depth x queries x points.
std::vector<const Node*> samplers_of(const Rewriter& graph, ValueId value) {
  const Shape shape = graph.shape(value);
  std::vector<ValueId> parts{graph.before_reshapes(value)};
  if (const Node* concat = graph.writer<op::Concat>(parts[0])) {
    const Shape joined = graph.shape(parts[0]);
    if (element_count({joined.begin() + std::get<op::Concat>(concat->op).axis, joined.end()}) != shape[3])
      return {};
    parts = concat->inputs;
  }
  std::vector<const Node*> samplers;
  for (const ValueId part : parts) {
    const Node* node = graph.writer<op::GridSample>(graph.before_reshapes(part));
    if (node == nullptr) return {};
    const auto& op = std::get<op::GridSample>(node->op);
    const Shape own = graph.shape(node->outputs[0]);
    if (op.nearest || op.clamped || op.align_corners ||
        !std::equal(own.begin(), own.end() - 1, shape.begin()))
      return {};
    samplers.push_back(node);
  }
  return samplers;
}

/// The logits, for each query and head, of which `weights` is the softmax as heads x 1 x queries x points.
ValueId logits_of(const Rewriter& graph, ValueId weights, const Shape& sampled) {
  const std::int64_t heads = sampled[0], points = sampled[3];
  if (graph.shape(weights) != Shape{heads, 1, sampled[2], points}) return kNoValue;
  const Derived derived = derivation_of(graph, weights);
  const Node* softmax = graph.writer<op::Softmax>(derived.base);
  const Shape shape = graph.shape(derived.base);
  const bool fits = softmax != nullptr && element_count(shape) == element_count(graph.shape(weights)) &&
                    std::get<op::Softmax>(softmax->op).axis + 1 == static_cast<int>(shape.size()) &&
                    shape.back() == points && has_strides(derived.view, {points, 0, heads * points, 1});
  return fits ? softmax->inputs[0] : kNoValue;
}

ValueId fuse_samples(Rewriter& graph, ValueId samples, ValueId weights) {
  const Shape shape = graph.shape(samples);
  if (shape.size() != 4) return kNoValue;
  const std::int64_t heads = shape[0], depth = shape[1], queries = shape[2], points = shape[3];
  const std::vector<const Node*> samplers = samplers_of(graph, samples);
  const ValueId logits = logits_of(graph, weights, shape);
  if (samplers.empty() || logits == kNoValue) return kNoValue;

  // The maps must be the runs of one table of tokens, and the grids the parts of one table of places.
  const ValueId table = derivation_of(graph, samplers[0]->inputs[0]).base;
  const ValueId grids = derivation_of(graph, samplers[0]->inputs[1]).base;
  const std::int64_t channels = heads * depth;
  op::DeformableAttention op{{}, static_cast<int>(heads)};
  std::int64_t cells = 0, first_point = 0;
  for (const Node* sampler : samplers) {
    const Derived map = derivation_of(graph, sampler->inputs[0]),
                  grid = derivation_of(graph, sampler->inputs[1]);
    const std::int64_t height = map.view.dims[2], width = map.view.dims[3];
    if (map.base != table || map.view.offset != cells * channels ||
        !has_strides(map.view, {depth, 1, width * channels, channels}) || grid.base != grids ||
        grid.view.offset != 2 * first_point ||
        !has_strides(grid.view, {2 * points, 2 * points * heads, 2, 1}))
      return kNoValue;
    op.levels.push_back(
        {static_cast<int>(height), static_cast<int>(width), static_cast<int>(grid.view.dims[2])});
    cells += height * width;
    first_point += grid.view.dims[2];
  }
  if (element_count(graph.shape(table)) != cells * channels ||
      element_count(graph.shape(grids)) != 2 * queries * heads * points)
    return kNoValue;

  const Places places(graph, grids, queries);
  return graph.add(std::move(op),
                   {graph.to_tokens(table, channels), places.offsets(),
                    graph.to_tokens(logits, heads * points), places.centres(), places.sizes()});
}

}  // namespace

ValueId as_deformable_attention(Rewriter& graph, const Node& node) {
  const auto* sum = std::get_if<op::Reduce>(&node.op);
  const Node* product = graph.binary(node.inputs[0], hal::Binary::Kind::multiply);
  if (sum == nullptr || sum->kind != hal::Reduce::Kind::sum || sum->axes != std::vector{3} ||
      product == nullptr)
    return kNoValue;
  const ValueId fused = fuse_samples(graph, product->inputs[0], product->inputs[1]);
  return fused != kNoValue ? fused : fuse_samples(graph, product->inputs[1], product->inputs[0]);
}

}  // namespace saccade::passes
