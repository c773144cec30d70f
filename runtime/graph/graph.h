// The one graph that every importer produces, every pass rewrites and the planner lowers.
//
// A graph describes ONE sample: an image is 1 x C x H x W, and the backend adds the batch. Shapes are logical
// (row-major, NCHW); where the numbers lie in memory is the planner's choice. Every value is real: indices
// and truth values are whole numbers. Operations mean what their namesakes in hal/program/program.h mean.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/operations/attention.h"
#include "runtime/graph/operations/binary.h"
#include "runtime/graph/operations/concat.h"
#include "runtime/graph/operations/conv.h"
#include "runtime/graph/operations/deconv.h"
#include "runtime/graph/operations/deformable_attention.h"
#include "runtime/graph/operations/expand.h"
#include "runtime/graph/operations/gather.h"
#include "runtime/graph/operations/grid_sample.h"
#include "runtime/graph/operations/layer_norm.h"
#include "runtime/graph/operations/lrn.h"
#include "runtime/graph/operations/matmul.h"
#include "runtime/graph/operations/pad.h"
#include "runtime/graph/operations/pool.h"
#include "runtime/graph/operations/pool_gradient.h"
#include "runtime/graph/operations/reduce.h"
#include "runtime/graph/operations/reshape.h"
#include "runtime/graph/operations/resize.h"
#include "runtime/graph/operations/slice.h"
#include "runtime/graph/operations/softmax.h"
#include "runtime/graph/operations/top_k.h"
#include "runtime/graph/operations/transpose.h"
#include "runtime/graph/operations/unary.h"

namespace saccade {

using ValueId = int;  ///< An index into `Graph::values`.
constexpr ValueId kNoValue = -1;

constexpr std::size_t kMaxNodes = 20000;

/// real = (code - zero_point) * scale, with one entry for each index of axis 1 or one for the whole value.
struct Quantisation {
  std::vector<float> scale;
  std::vector<std::int8_t> zero_point;
};

struct Value {
  std::string name;
  Shape shape;
  Floats constant;                           ///< Row-major. No node writes a constant.
  std::optional<Quantisation> quantisation;  ///< The quantiser sets it: the value is stored as INT8.
  std::optional<Quantisation> published;     ///< The scales that the model's file gives, as a hint.
};

/// Each kind of operation is one file of operations/, one entry here, and one record of sac/schema.h. Unless
/// its comment says otherwise it has one input and one output, and an axis is never negative. Besides its
/// attributes it has:
///
///     kName                  for messages
///     infer(operands)        its outputs' shape. Throws InputError unless its attributes and inputs fit
///     together multiplies(in, out)    if it has any that count lower(lowering)        its operations of hal.
///     The planner itself lowers the convolutions, whose arithmetic
///                            it chooses, and the operations that only move numbers, which it makes views
using Op = std::variant<op::Conv, op::Deconv, op::Pool, op::Resize, op::Unary, op::Binary, op::Reduce,
                        op::Softmax, op::MatMul, op::Gather, op::TopK, op::LocalResponseNorm, op::Concat,
                        op::Slice, op::Transpose, op::Reshape, op::Expand, op::Pad, op::GridSample,
                        op::LayerNorm, op::Attention, op::DeformableAttention, op::PoolGradient>;

template <class... Kinds>
bool is_any(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

struct Node {
  std::string name;  ///< The model's own name for the layer.
  std::vector<ValueId> inputs, outputs;
  Op op;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  ///< A value's one writer comes before its readers.
  std::vector<ValueId> inputs;
  /// What a run must leave readable: the file's outputs, or the values that a lifted head reads; then any
  /// tensors kept by name. Passes preserve these values and their names.
  std::vector<ValueId> outputs;

  const Shape& shape(ValueId value) const { return values[value].shape; }
};

const char* op_name(const Op& op);  ///< As "conv" or "concat".
Floats share(std::vector<float> numbers);

/// The last value of that name, or kNoValue.
ValueId find_value(const Graph& graph, const std::string& name);
/// For each value, the index of the node that writes it, or -1.
std::vector<int> writers_of(const Graph& graph);
/// For each value, the indices of the nodes that read it, once for each time that they do.
std::vector<std::vector<int>> readers_of(const Graph& graph);
/// For each sample.
std::int64_t multiply_count(const Graph& graph, const Node& node);

/// Whether it is a Reshape that only regroups an image's pixels, as from a map to tokens.
bool keeps_channels(const Graph& graph, const Node& node);

/// Drops the nodes that no output needs.
void remove_dead_nodes(Graph& graph);

/// Sets the shapes of `node`'s outputs from those of its inputs. Throws InputError, naming the node, when its
/// attributes, weights or inputs do not fit together, so a graph that passes is safe to plan.
void infer_shape(Graph& graph, Node& node);
/// Checks the graph's structure (ids, order, constants' sizes), and infers every shape from the inputs'.
void infer_shapes(Graph& graph);

}  // namespace saccade
