#include "runtime/formats/onnx/translate/sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "saccade/error.h"

namespace saccade::onnx {
namespace {

using op::Reshape;

constexpr int kCoarsestStride = 128;

/// A size in the graph as imported, and in the graph at the second input size.
struct Size {
  std::int64_t now = 1, then = 1;

  bool varies() const { return now != then; }
  bool operator==(const Size& other) const { return now == other.now && then == other.then; }
  Size operator*(const Size& other) const { return {now * other.now, then * other.then}; }
  Size over(int stride) const { return {(now + stride - 1) / stride, (then + stride - 1) / stride}; }
};

/// A run of a Reshape's output dims that holds the same numbers as a run of its input dims.
struct Group {
  std::size_t first, last;
  Size numbers;
  bool unchanged;  ///< One dim, in the same place on both sides.
};

std::vector<Group> groups_of(const std::vector<Size>& in, const Shape& out) {
  std::vector<Group> groups;
  std::size_t i = 0, o = 0;
  while (true) {
    while (i < in.size() && in[i].now == 1) ++i;
    while (o < out.size() && out[o] == 1) ++o;
    if (i == in.size() || o == out.size()) return groups;
    const std::size_t first_in = i;
    Group group{o, 0, in[i++], false};
    for (std::int64_t product = out[o++]; product != group.numbers.now;) {
      if (product < group.numbers.now)
        product *= out[o++];
      else
        group.numbers = group.numbers * in[i++];
    }
    group.last = o;
    group.unchanged = first_in == group.first && i == first_in + 1 && o == i;
    groups.push_back(group);
  }
}

class Generaliser {
 public:
  Generaliser(const Graph& graph, const Graph& other) : graph_(graph), other_(other) {}

  bool operator()(Reshape& reshape, const Node& node) const {
    const std::vector<Size> in = sizes_of(node.inputs[0]);
    if (std::any_of(in.begin(), in.end(), [](Size size) { return size.now == 1 && size.varies(); }))
      return false;
    const Shape& out = graph_.shape(node.outputs[0]);
    for (int stride = 1; stride <= kCoarsestStride; stride *= 2) {
      Reshape rule{out, stride};
      const std::vector<Group> groups = groups_of(in, out);
      if (!std::all_of(groups.begin(), groups.end(),
                       [&](const Group& group) { return explain(group, rule); }))
        continue;
      if (std::count(rule.dims.begin(), rule.dims.end(), Reshape::kRest) > 1) continue;
      reshape = rule;
      return true;
    }
    return false;
  }

  bool operator()(op::Slice& slice, const Node& node) const {
    for (op::Slice::Range& range : slice.ranges) {
      const Size size = sizes_of(node.inputs[0])[range.axis];
      if (size.varies() && range.step > 0 && range.end >= size.now) range.end = op::Slice::kEnd;
      // A few cells from an edge mean the same at any size. More may have been a share of the size.
      const auto far = [&](std::int64_t position) {
        return std::abs(position) > 8 && std::abs(position) < op::Slice::kEnd;
      };
      if (size.varies() && (far(range.start) || far(range.end))) return false;
    }
    return true;
  }

  bool operator()(op::Resize& resize, const Node& node) const {
    if (resize.height == 0) return true;
    const std::vector<Size> in = sizes_of(node.inputs[0]);
    if (!in[2].varies() && !in[3].varies()) return true;
    if (resize.height % in[2].now != 0 || resize.width % in[3].now != 0) return false;
    const std::int64_t down = resize.height / in[2].now, across = resize.width / in[3].now;
    resize = {resize.sampling, resize.coordinates, static_cast<float>(down), static_cast<float>(across)};
    return true;
  }

  template <class Other>
  bool operator()(Other& /*op*/, const Node& /*node*/) const {
    return true;
  }

 private:
  std::vector<Size> sizes_of(ValueId value) const {
    std::vector<Size> sizes;
    for (std::size_t axis = 0; axis < graph_.shape(value).size(); ++axis)
      sizes.push_back({graph_.shape(value)[axis], other_.shape(value)[axis]});
    return sizes;
  }

  /// Replaces the group's dims that follow the input's size, if there is just one way to see them so.
  bool explain(const Group& group, Reshape& rule) const {
    if (!group.numbers.varies()) return true;
    const std::vector<Size> input = sizes_of(graph_.inputs[0]);
    const Size rows = input[2].over(rule.stride), columns = input[3].over(rule.stride);
    Shape& dims = rule.dims;
    if (group.last == group.first + 1) {
      dims[group.first] = group.unchanged            ? Reshape::kKeep
                          : group.numbers == rows    ? Reshape::kRows
                          : group.numbers == columns ? Reshape::kColumns
                                                     : Reshape::kRest;
      return true;
    }
    const auto accounts = [&](Size part) {
      return group.numbers.now / part.now * part.then == group.numbers.then;
    };
    std::vector<Shape> ways;
    const auto offer = [&](std::size_t at, const Shape& special) {
      ways.push_back(dims);
      std::copy(special.begin(), special.end(), ways.back().begin() + static_cast<std::ptrdiff_t>(at));
    };
    for (std::size_t i = group.first; i < group.last; ++i) {
      const Size area = rows * columns;
      if (i + 1 < group.last && dims[i] == rows.now && dims[i + 1] == columns.now && accounts(area))
        offer(i, {Reshape::kRows, Reshape::kColumns});
      if (dims[i] == rows.now && accounts(rows)) offer(i, {Reshape::kRows});
      if (dims[i] == columns.now && accounts(columns)) offer(i, {Reshape::kColumns});
      if (dims[i] == area.now && accounts(area) && !pairs_at_some_stride(group, dims))
        offer(i, {Reshape::kRest});
    }
    if (ways.size() == 1) dims = ways[0];
    return ways.size() == 1;
  }

  /// Rows next to columns are a likelier reading than a dim that happens to equal some grid's area.
  bool pairs_at_some_stride(const Group& group, const Shape& dims) const {
    const std::vector<Size> input = sizes_of(graph_.inputs[0]);
    for (int stride = 1; stride <= kCoarsestStride; stride *= 2)
      for (std::size_t i = group.first; i + 1 < group.last; ++i)
        if (dims[i] == input[2].over(stride).now && dims[i + 1] == input[3].over(stride).now) return true;
    return false;
  }

  const Graph& graph_;
  const Graph& other_;
};

}  // namespace

std::string generalise_sizes(Graph& graph, const std::vector<ValueId>& from_shape) {
  if (graph.inputs.empty() || graph.shape(graph.inputs[0]).size() != 4) return "its input is not an image";
  Graph other = graph;
  other.values[other.inputs[0]].shape[2] += kCoarsestStride;
  other.values[other.inputs[0]].shape[3] += 2 * kCoarsestStride;
  const Generaliser generalise(graph, other);
  for (Node& node : other.nodes) {
    bool follows = std::find_first_of(node.inputs.begin(), node.inputs.end(), from_shape.begin(),
                                      from_shape.end()) == node.inputs.end() &&
                   std::visit([&](auto& op) { return generalise(op, node); }, node.op);
    try {
      if (follows) infer_shape(other, node);
    } catch (const InputError&) {
      follows = false;
    }
    if (!follows) return fmt::format("layer '{}' holds the size at which it was exported", node.name);
  }
  graph.nodes = std::move(other.nodes);
  infer_shapes(graph);  // "Same" padding was last worked out for the other size.
  return "";
}

}  // namespace saccade::onnx
