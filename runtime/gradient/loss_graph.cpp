#include "runtime/gradient/loss_graph.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "runtime/gradient/backward.h"
#include "runtime/gradient/expression.h"
#include "runtime/passes/passes.h"
#include "saccade/error.h"

namespace saccade::gradient {
namespace {

/// Leaves only what the terms' tensors need, and makes them the outputs.
void cut_to_terms(Model& model, const std::vector<LossTerm>& terms) {
  Graph& graph = model.graph;
  graph.outputs.clear();
  for (const LossTerm& term : terms) {
    const ValueId value = find_value(graph, term.tensor);
    if (value == kNoValue) throw InputError(fmt::format("{} has no tensor '{}'", model.path, term.tensor));
    const Shape& shape = graph.shape(value);
    if (term.gram && (shape.size() < 2 || shape[0] != 1))
      throw InputError(fmt::format("{}: tensor '{}' is {}, and a Gram matrix needs 1 x channels x ...",
                                   model.path, term.tensor, to_string(shape)));
    graph.outputs.push_back(value);
  }
  model.head.reset();
  remove_dead_nodes(graph);
}

/// The divisor of `number` that is nearest to `wanted` in ratio.
std::int64_t divisor_near(std::int64_t number, double wanted) {
  const auto error = [&](std::int64_t divisor) {
    return std::abs(std::log(static_cast<double>(divisor) / wanted));
  };
  std::int64_t best = 1;
  for (std::int64_t low = 1; low * low <= number; ++low)
    for (const std::int64_t divisor : {low, number / low})
      if (number % low == 0 && error(divisor) < error(best)) best = divisor;
  return best;
}

std::int64_t pixels_of(const Shape& shape) { return element_count(shape) / shape[1]; }

/// A first layer's matrix is small and its sums are very long, which would leave most of a GPU idle. So runs
/// of pixels get matrices of their own, which are then added in two rounds.
Expression gram_matrix(const Expression& tensor) {
  constexpr double kPartialSums = 1 << 22, kShortestRun = 128;
  const std::int64_t channels = tensor.shape()[1], pixels = pixels_of(tensor.shape());
  const std::int64_t runs =
      divisor_near(pixels, std::min(kPartialSums / static_cast<double>(channels * channels),
                                    static_cast<double>(pixels) / kShortestRun));
  const Expression cut = tensor.apply(op::Reshape{{channels, runs, pixels / runs}});
  Expression sums =
      cut.apply(op::Transpose{{1, 0, 2}}).apply(op::MatMul{}, cut.apply(op::Transpose{{1, 2, 0}}));
  const std::int64_t first_round = divisor_near(runs, std::sqrt(static_cast<double>(runs)));
  for (const std::int64_t count : {first_round, runs / first_round})
    if (count > 1)
      sums =
          sums.apply(op::Reshape{{count, op::Reshape::kRest}}).apply(op::Reduce{hal::ReduceKind::sum, {0}});
  return sums.apply(op::Reshape{{channels, channels}}).affine(1 / static_cast<float>(pixels));
}

/// The product is pixels by channels, so that it lies in memory as an image does.
Expression gram_gradient(const Expression& tensor, const Expression& to_matrix) {
  const Shape shape = tensor.shape();
  const std::int64_t pixels = pixels_of(shape);
  const op::Transpose swap{{1, 0}};
  const Expression factors = (to_matrix + to_matrix.apply(swap)).affine(1 / static_cast<float>(pixels));
  return tensor.apply(op::Reshape{{shape[1], pixels}})
      .apply(swap)
      .apply(op::MatMul{}, factors)
      .apply(swap)
      .apply(op::Reshape{shape});
}

/// One axis at a time, an image's channels last, so that no one thread has a long sum.
Expression sum_of_squares(Expression x) {
  const int rank = static_cast<int>(x.shape().size());
  if (element_count(x.shape()) == 1) x = x * x;
  hal::ReduceKind kind = hal::ReduceKind::sum_of_squares;
  for (int i = 0; i < rank; ++i) {
    const int axis = (i + 2) % rank;
    if (x.shape()[axis] > 1) x = x.apply(op::Reduce{std::exchange(kind, hal::ReduceKind::sum), {axis}});
  }
  return x.apply(op::Reshape{{1}});
}

}  // namespace

Model features_model(Model model, const std::vector<LossTerm>& terms) {
  cut_to_terms(model, terms);
  GraphBuilder builder(model.graph);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    ValueId& output = model.graph.outputs[i];
    if (terms[i].gram) output = gram_matrix({builder, terms[i].tensor, output}).id();
  }
  return model;
}

Model loss_model(Model model, const std::vector<LossTerm>& terms) {
  cut_to_terms(model, terms);
  Graph& graph = model.graph;
  unfuse(graph);
  GraphBuilder builder(graph);
  std::optional<Expression> loss;
  std::vector<std::pair<ValueId, ValueId>> seeds;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const LossTerm& term = terms[i];
    const std::string name = term.tensor + "/loss";
    const Expression tensor(builder, name, graph.outputs[i]),
        compared = term.gram ? gram_matrix(tensor) : tensor;
    const Expression target(builder, name, builder.input(term.tensor + "/target", compared.shape()));
    const Expression difference = compared - target;
    const float weight = term.weight / static_cast<float>(element_count(compared.shape()));
    const Expression own = sum_of_squares(difference).affine(weight), slope = difference.affine(2 * weight);
    loss = loss ? *loss + own : own;
    seeds.emplace_back(tensor.id(), (term.gram ? gram_gradient(tensor, slope) : slope).id());
  }
  graph.outputs = {loss.value().id(), append_backward(graph, seeds, model.path)};
  passes::optimise(model);
  return model;
}

}  // namespace saccade::gradient
