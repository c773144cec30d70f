#include "runtime/plan/storage.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/views.h"

namespace saccade::plan {
namespace {

bool has_image_shape(const Shape& shape) { return shape.size() == 4 && shape[0] == 1; }

bool gives_indices(const Node& node) {
  const auto* reduce = std::get_if<op::Reduce>(&node.op);
  return reduce != nullptr &&
         (reduce->kind == hal::Reduce::Kind::arg_max || reduce->kind == hal::Reduce::Kind::arg_min);
}

/// Indices, and whatever is computed from them. FP16 cannot count past 2,048.
std::vector<bool> find_indices(const Graph& graph) {
  std::vector<bool> indices(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (is_any<op::TopK>(node.op)) indices[node.outputs[1]] = true;
    if (is_any<op::Conv, op::Deconv>(node.op)) continue;
    const auto data_end = is_any<op::Gather>(node.op) ? node.inputs.begin() + 1 : node.inputs.end();
    if (gives_indices(node) ||
        std::any_of(node.inputs.begin(), data_end, [&](ValueId v) { return indices[v]; }))
      indices[node.outputs[0]] = true;
  }
  return indices;
}

/// Sums of squares, and functions of them, as in SSD's Normalize. They pass FP16's 65,504 on ordinary
/// pictures.
std::vector<bool> find_norms(const Graph& graph) {
  std::vector<bool> norms(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto* reduce = std::get_if<op::Reduce>(&node.op);
    norms[node.outputs[0]] = reduce != nullptr ? reduce->kind == hal::Reduce::Kind::sum_of_squares
                                               : is_any<op::Unary>(node.op) && norms[node.inputs[0]];
  }
  return norms;
}

/// The places at which maps are sampled, and all that they are worked out from since the last convolutions. A
/// transformer refines its boxes from layer to layer through these, and FP16 would cost them a third of a
/// pixel each time.
std::vector<bool> find_places(const Graph& graph) {
  std::vector<bool> places(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool samples = is_any<op::GridSample, op::DeformableAttention>(node->op);
    if (!samples && (!places[node->outputs[0]] || is_any<op::Deconv, op::LayerNorm, op::Attention>(node->op)))
      continue;
    const std::size_t data = is_any<op::Gather>(node->op) ? 1 : node->inputs.size();
    for (std::size_t i = samples || is_any<op::Conv>(node->op) ? 1 : 0; i < data; ++i)
      places[node->inputs[i]] = true;
  }
  return places;
}

/// The values whose numbers reach a convolution. The rest are the tail, where boxes and scores are worked
/// out.
std::vector<bool> find_trunk(const Graph& graph) {
  std::vector<bool> trunk(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_any<op::Conv, op::Deconv>(node->op) && !trunk[node->outputs[0]]) continue;
    const std::size_t data = is_any<op::Gather>(node->op) ? 1 : node->inputs.size();
    for (std::size_t i = 0; i < data; ++i) trunk[node->inputs[i]] = true;
  }
  return trunk;
}

/// The first channel, where the node takes a run of whole channels from an image.
std::optional<std::int64_t> first_channel(const Graph& graph, const Node& node) {
  const auto* slice = std::get_if<op::Slice>(&node.op);
  if (slice == nullptr || !has_image_shape(graph.shape(node.inputs[0]))) return std::nullopt;
  const hal::View whole = views::dense(graph.shape(node.inputs[0]));
  const hal::View part = views::slice(whole, *slice);
  if (part.strides != whole.strides || part.dims[2] != whole.dims[2] || part.dims[3] != whole.dims[3])
    return std::nullopt;
  return part.offset / std::max<std::int64_t>(whole.strides[1], 1);
}

}  // namespace

bool is_view_op(const Op& op) { return is_any<op::Slice, op::Transpose, op::Reshape, op::Expand>(op); }

bool is_channel_concat(const Graph& graph, const Node& node) {
  const auto* concat = std::get_if<op::Concat>(&node.op);
  return concat != nullptr && concat->axis == 1 && has_image_shape(graph.shape(node.outputs[0]));
}

Storage::Storage(const Graph& graph, const std::vector<ValueId>& head, const PlanOptions& options)
    : graph_(graph), options_(options) {
  choose_types(head);
  find_images();
  make_blocks();
  join_concats();
}

hal::View Storage::encoding(ValueId value) const {
  hal::View view = views::dense(graph_.shape(value), types_[value]);
  if (view.type == hal::Type::i8) {
    view.scale = graph_.values[value].quantisation->scale;
    view.zero_point = graph_.values[value].quantisation->zero_point;
    // Kernels index the two together.
    const std::size_t entries = std::max(view.scale.size(), view.zero_point.size());
    view.scale.resize(entries, float{view.scale.at(0)});
    view.zero_point.resize(entries, std::int8_t{view.zero_point.at(0)});
  }
  return view;
}

hal::Type Storage::float_type(ValueId value) const {
  return options_.fp16 && !needs_fp32_[value] ? hal::Type::f16 : hal::Type::f32;
}

Storage::Place Storage::place(ValueId value) const {
  Place place = places_[value];
  if (place.block >= 0) place.channel -= blocks_[place.block].begin;
  return place;
}

void Storage::choose_types(const std::vector<ValueId>& head) {
  const std::vector<bool> indices = find_indices(graph_), norms = find_norms(graph_),
                          places = find_places(graph_), trunk = find_trunk(graph_);
  for (ValueId value = 0; value < static_cast<ValueId>(graph_.values.size()); ++value) {
    const bool in_head = std::find(head.begin(), head.end(), value) != head.end();
    needs_fp32_.push_back(indices[value] || norms[value] || places[value] || !trunk[value] || in_head);
    // A head's value that a convolution reads as well stays INT8 for it, and is converted for the head.
    const bool quantised = options_.int8 && graph_.values[value].quantisation && (trunk[value] || !in_head);
    types_.push_back(quantised ? hal::Type::i8 : float_type(value));
  }
}

void Storage::find_images() {
  is_image_.assign(graph_.values.size(), false);
  const auto mark = [&](ValueId value) {
    is_image_[value] = has_image_shape(graph_.shape(value)) && !graph_.values[value].constant;
  };
  for (const Node& node : graph_.nodes) {
    if (!is_any<op::Conv, op::Deconv, op::Pool, op::Resize, op::LayerNorm, op::Attention,
                op::DeformableAttention>(node.op))
      continue;
    std::for_each(node.inputs.begin(), node.inputs.end(), mark);
    mark(node.outputs[0]);
  }
  std::for_each(graph_.inputs.begin(), graph_.inputs.end(), mark);
  for (const Node& node : graph_.nodes)
    if ((!is_any<op::Transpose, op::Reshape, op::MatMul>(node.op) || keeps_channels(graph_, node)) &&
        std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) { return is_image_[input]; }))
      mark(node.outputs[0]);
}

/// Each image that a node computes starts as a block of its own, with its splits inside it.
void Storage::make_blocks() {
  places_.assign(graph_.values.size(), {});
  for (const Node& node : graph_.nodes) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    if (!is_image_[output]) continue;
    if (!is_view_op(node.op)) {
      places_[output] = {static_cast<int>(blocks_.size()), 0};
      blocks_.push_back({0, graph_.shape(output)[1], {output}});
    } else if (const auto first = first_channel(graph_, node); first && fits_slot(output, input, *first)) {
      const Place whole = places_[input];
      if (whole.block < 0) continue;
      places_[output] = {whole.block, whole.channel + *first};
      blocks_[whole.block].members.push_back(output);
    }
  }
}

/// The largest parts choose first, so where two want one place the smaller is copied.
void Storage::join_concats() {
  std::vector<std::pair<const Node*, std::size_t>> parts;
  for (const Node& node : graph_.nodes)
    if (is_channel_concat(graph_, node) && places_[node.outputs[0]].block >= 0)
      for (std::size_t part = 0; part < node.inputs.size(); ++part) parts.emplace_back(&node, part);
  const auto size = [&](const auto& part) {
    return element_count(graph_.shape(part.first->inputs[part.second]));
  };
  std::stable_sort(parts.begin(), parts.end(),
                   [&](const auto& a, const auto& b) { return size(a) > size(b); });
  for (const auto& [concat, part] : parts) join(*concat, part);
}

/// Lays the part's block over the concat's, if the two then overlap only in that part and in those of its
/// neighbours that are already beside it. So every channel of a block keeps exactly one writer.
void Storage::join(const Node& concat, std::size_t part) {
  const Place whole = places_[concat.outputs[0]], from = places_[concat.inputs[part]];
  if (from.block < 0 || from.block == whole.block) return;
  const std::vector<std::int64_t> slots = slots_of(concat);
  const std::int64_t shift = whole.channel + slots[part] - from.channel;
  const auto lands = [&](std::size_t i) {
    const Place place = places_[concat.inputs[i]];
    return place.block == from.block && place.channel + shift == whole.channel + slots[i] &&
           fits_slot(concat.inputs[i], concat.outputs[0], slots[i]);
  };
  if (shift * hal::size_of(types_[concat.outputs[0]]) % hal::kChannelAlignment != 0 || !lands(part)) return;

  std::size_t first = part, last = part;
  while (first > 0 && lands(first - 1)) --first;
  while (last + 1 < concat.inputs.size() && lands(last + 1)) ++last;
  const Block &moving = blocks_[from.block], &fixed = blocks_[whole.block];
  if (std::max(moving.begin + shift, fixed.begin) == whole.channel + slots[first] &&
      std::min(moving.end + shift, fixed.end) == whole.channel + slots[last + 1])
    merge(from.block, whole.block, shift);
}

void Storage::merge(int from, int into, std::int64_t shift) {
  if (blocks_[from].members.size() > blocks_[into].members.size()) {
    std::swap(from, into);
    shift = -shift;
  }
  Block &moving = blocks_[from], &fixed = blocks_[into];
  for (const ValueId member : std::exchange(moving.members, {})) {
    places_[member] = {into, places_[member].channel + shift};
    fixed.members.push_back(member);
  }
  fixed.begin = std::min(fixed.begin, moving.begin + shift);
  fixed.end = std::max(fixed.end, moving.end + shift);
}

/// Each part's first channel, and then the total.
std::vector<std::int64_t> Storage::slots_of(const Node& concat) const {
  std::vector<std::int64_t> slots{0};
  for (const ValueId part : concat.inputs) slots.push_back(slots.back() + graph_.shape(part)[1]);
  return slots;
}

bool Storage::fits_slot(ValueId part, ValueId whole, std::int64_t channel) const {
  const std::int64_t channels = graph_.shape(part)[1];
  return channels > 0 &&
         hal::same_encoding(encoding(part), views::narrow(encoding(whole), 1, {channel, channels, 1}));
}

std::int64_t Storage::copied(const Node& concat) const {
  const Place whole = places_[concat.outputs[0]];
  const std::vector<std::int64_t> slots = slots_of(concat);
  std::int64_t numbers = 0;
  for (std::size_t i = 0; i < concat.inputs.size(); ++i) {
    const Place part = places_[concat.inputs[i]];
    if (part.block < 0 || part.block != whole.block || part.channel != whole.channel + slots[i])
      numbers += element_count(graph_.shape(concat.inputs[i]));
  }
  return numbers;
}

}  // namespace saccade::plan
