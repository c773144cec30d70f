#include "runtime/passes/passes.h"

#include <map>

#include "runtime/graph/builder.h"
#include "runtime/load/load.h"
#include "tests/graph/models.h"

namespace saccade::test {
namespace {

using hal::Activation;
using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

/// Builds the arrangements that the passes look for, and near misses of them, wired together at random.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed), builder_(model_.graph) {
    images_.push_back(
        builder_.input("input", {1, pick(1, 4), 2 * std::int64_t{pick(2, 4)}, 2 * std::int64_t{pick(2, 4)}}));
  }

  Model build() {
    for (int blocks = pick(2, 7); blocks > 0; --blocks) {
      images_.push_back(
          block(chance(3) ? images_[pick(0, static_cast<int>(images_.size()) - 1)] : images_.back()));
    }
    std::vector<ValueId>& outputs = model_.graph.outputs;
    outputs = {chance(3) ? classifier(images_.back()) : images_.back()};
    const ValueId kept =
        model_.graph.nodes[pick(0, static_cast<int>(model_.graph.nodes.size()) - 1)].outputs[0];
    if (chance(2) && kept != outputs[0]) outputs.push_back(kept);
    return model_;
  }

 private:
  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool chance(int one_in) { return pick(1, one_in) == 1; }
  std::string name() { return "n" + std::to_string(model_.graph.values.size()); }
  int channels(ValueId x) const { return static_cast<int>(builder_.shape(x)[1]); }
  ValueId scalar(float value) { return builder_.constant(name(), {}, {value}); }
  ValueId constant(const Shape& shape) {
    return builder_.constant(name(), shape, random_numbers(random_, element_count(shape), 0.5F, 1.5F));
  }
  ValueId combine(Binary kind, ValueId a, ValueId b) {
    return kind != Binary::divide && chance(2) ? builder_.binary(name(), kind, b, a)
                                               : builder_.binary(name(), kind, a, b);
  }

  template <class Filters>
  ValueId add_filters(Filters filters, ValueId x) {
    const std::int64_t length =
        std::int64_t{filters.window.height} * filters.window.width * channels(x) / filters.groups;
    const float reach = 1.5F / std::sqrt(static_cast<float>(length));
    filters.weights = share(random_numbers(random_, filters.filters * length, -reach, reach));
    filters.bias = random_numbers(random_, filters.filters);
    return builder_.add(name(), filters, {x});
  }

  ValueId conv(ValueId x, int filters, int size, int stride = 1) {
    op::Conv conv{filters, filters == channels(x) && chance(4) ? filters : 1};
    conv.window = {size, size, stride, stride, size / 2, size / 2};
    conv.border = {size / 2, size / 2};
    return add_filters(conv, x);
  }

  ValueId scaled(ValueId x) {
    Shape shape = builder_.shape(x);
    shape.erase(shape.begin());
    const std::size_t varying = chance(5) ? shape.size() - 1 : 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = axis == varying ? shape[axis] : 1;
    ValueId numbers = constant(shape);
    if (chance(4)) numbers = combine(Binary::add, builder_.unary(name(), Unary::sqrt, numbers), scalar(1));
    switch (pick(0, 5)) {
      case 0: return combine(Binary::multiply, x, numbers);
      case 1: return combine(Binary::add, combine(Binary::multiply, x, numbers), numbers);
      case 2: return combine(Binary::subtract, x, numbers);
      case 3: return combine(Binary::divide, x, numbers);
      case 4: return builder_.unary(name(), Unary::affine, x, -0.5F, 0.25F);
      default: return x;
    }
  }

  ValueId activated(ValueId x, int kind) {
    const auto relu6 = [&] {
      return builder_.activation(name(), combine(Binary::add, x, scalar(chance(5) ? 2.F : 3.F)),
                                 {Activation::clip, 0, 6});
    };
    switch (kind) {
      case 0: return builder_.activation(name(), x, {Activation::leaky, 0.1F});
      case 1: return combine(Binary::multiply, x, builder_.activation(name(), x, {Activation::logistic}));
      case 2:
        return combine(Binary::multiply, x,
                       builder_.unary(name(), Unary::tanh, builder_.unary(name(), Unary::softplus, x)));
      case 3:
        return combine(Binary::multiply, x,
                       builder_.unary(name(), Unary::hard_sigmoid, x, chance(4) ? 0.2F : 1.F / 6, 0.5F));
      case 4: {
        const ValueId gate = relu6();
        return combine(Binary::multiply, x, combine(Binary::divide, gate, scalar(6)));
      }
      case 5: {
        const ValueId product = combine(Binary::multiply, x, relu6());
        return combine(Binary::multiply, product, scalar(1.F / 6));
      }
      case 6: return builder_.binary(name(), Binary::prelu, x, scalar(0.3F));
      default: return x;
    }
  }

  ValueId finished(ValueId x) {
    x = scaled(x);
    return activated(x, pick(0, 8));
  }

  ValueId residual(ValueId x) {
    const ValueId skip = chance(2) ? x : conv(x, channels(x), 1);
    return finished(combine(Binary::add, finished(conv(x, channels(x), 3)), skip));
  }

  ValueId padded(ValueId x) {
    const op::Pad pad{{0, chance(4) ? 1 : 0, pick(0, 2), pick(0, 1)},
                      {0, 0, pick(0, 1), pick(0, 2)},
                      chance(4) ? 1.F : 0.F};
    return finished(conv(builder_.add(name(), pad, {x}), pick(1, 6), 3, pick(1, 2)));
  }

  ValueId siblings(ValueId x) {
    const int activation = pick(0, 2);
    std::vector<ValueId> parts;
    for (int count = pick(2, 3); count > 0; --count) {
      parts.push_back(activated(conv(x, chance(5) ? 5 : 16, chance(5) ? 3 : 1), chance(5) ? 7 : activation));
      if (!chance(3)) parts.back() = conv(parts.back(), 3, 1);
    }
    return builder_.add(name(), op::Concat{1}, parts);
  }

  ValueId pyramid(ValueId x) {
    std::vector<ValueId> parts{x};
    for (int count = pick(2, 3); count > 0; --count) {
      const int r = pick(1, 4);
      const auto kind = chance(6) ? hal::Pool::Kind::average : hal::Pool::Kind::max;
      parts.push_back(builder_.add(name(), op::Pool{kind, {2 * r + 1, 2 * r + 1, 1, 1, r, r}, {r, r}}, {x}));
    }
    return conv(builder_.add(name(), op::Concat{1}, parts), 4, 1);
  }

  ValueId focus(ValueId x) {
    if (builder_.shape(x)[2] % 2 != 0 || builder_.shape(x)[3] % 2 != 0) return padded(x);
    std::vector<ValueId> parts;
    const int shuffle = pick(0, 3);
    for (int i = 0; i < 4; ++i) {
      const int phase = chance(20) ? 0 : i ^ shuffle;
      const op::Slice::Range rows{2, phase % 2, op::Slice::kEnd, 2},
          columns{3, phase / 2, op::Slice::kEnd, 2};
      parts.push_back(chance(2) ? builder_.add(name(), op::Slice{{rows, columns}}, {x})
                                : builder_.add(name(), op::Slice{{columns}},
                                               {builder_.add(name(), op::Slice{{rows}}, {x})}));
    }
    const int size = chance(2) ? 3 : 1;
    return finished(conv(builder_.add(name(), op::Concat{1}, parts), 4, size, pick(1, 2)));
  }

  ValueId unchanged(ValueId x) {
    const Shape shape = builder_.shape(x);
    x = builder_.reshape(name(), builder_.reshape(name(), x, {op::Reshape::kKeep, op::Reshape::kRest}),
                         shape);
    x = builder_.add(name(), op::Transpose{{0, 1, 2, 3}}, {builder_.add(name(), op::Concat{1}, {x})});
    return builder_.slice(name(), x, 1, 0, std::max(1, channels(x) - pick(0, 1)));
  }

  ValueId classifier(ValueId x) {
    x = builder_.reshape(name(), x, {1, op::Reshape::kRest});
    for (int layers = pick(1, 2); layers > 0; --layers) {
      x = finished(builder_.add(name(), op::MatMul{}, {x, constant({channels(x), pick(1, 6)})}));
    }
    return x;
  }

  ValueId block(ValueId x) {
    switch (pick(0, 7)) {
      case 0: return residual(x);
      case 1: return padded(x);
      case 2: return siblings(x);
      case 3: return pyramid(x);
      case 4: return focus(x);
      case 5: return unchanged(x);
      case 6: return finished(add_filters(op::Deconv{pick(1, 4), 1, {2, 2}}, x));
      default: return finished(conv(x, pick(1, 6), 3, pick(1, 2)));
    }
  }

  std::mt19937 random_;
  Model model_;
  GraphBuilder builder_;
  std::vector<ValueId> images_;
};

std::string wiring_of(const Graph& graph) {
  std::string text = std::to_string(graph.values.size());
  for (const Node& node : graph.nodes) {
    text += op_name(node.op);
    for (const ValueId input : node.inputs) text += " " + std::to_string(input);
  }
  return text;
}

std::vector<std::string> output_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueId output : graph.outputs) names.push_back(graph.values[output].name);
  return names;
}

}  // namespace

TEST_CASE("every pass keeps the outputs of random graphs") {
  const std::vector<std::pair<std::string, void (*)(Model&)>> steps{
      {"dead nodes", [](Model& m) { remove_dead_nodes(m.graph); }},
      {"constants", [](Model& m) { passes::fold_constants(m.graph); }},
      {"identities", [](Model& m) { passes::remove_identities(m.graph); }},
      {"activations", [](Model& m) { passes::recognise_activations(m.graph); }},
      {"products", [](Model& m) { passes::convolve_products(m.graph); }},
      {"fusion", [](Model& m) { passes::fuse(m.graph, m.hints.float_layers); }},
      {"focus", [](Model& m) { passes::absorb_focus(m.graph); }},
      {"pools", [](Model& m) { passes::cascade_pools(m.graph); }},
      {"siblings", [](Model& m) { passes::merge_siblings(m.graph, {}); }},
      {"compaction", passes::compact},
      {"all again", passes::optimise}};
  std::map<std::string, int> changes;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Model model = RandomGraph(seed).build();
    std::mt19937 random(seed);
    const Numbers input = random_numbers(random, element_count(model.graph.shape(model.graph.inputs[0])));
    const std::vector<Numbers> expected = run(model, input);
    const std::vector<std::string> names = output_names(model.graph);
    for (const auto& step : steps) {
      INFO("seed ", seed, ", ", step.first);
      const std::string before = wiring_of(model.graph);
      step.second(model);
      if (wiring_of(model.graph) == before) continue;
      ++changes[step.first];
      infer_shapes(model.graph);
      REQUIRE(output_names(model.graph) == names);
      const std::vector<Numbers> actual = run(model, input);
      for (std::size_t i = 0; i < expected.size(); ++i)
        REQUIRE(relative_error(actual[i], expected[i]) < 1e-4F);
    }
  }
  for (const auto& step : steps)
    CHECK_MESSAGE(changes[step.first] >= 10, step.first, " was hardly exercised");
}

TEST_CASE("yolov4 becomes convolutions, views and three small pools" * needs_data()) {
  const Graph graph = load(data("architectures/yolov4.cfg"), formats::LoadOptions::Weights::optional).graph;
  CHECK(count_of<op::Unary>(graph) == 0);
  CHECK(count_of<op::Binary>(graph) == 0);
  CHECK(count_of<op::Conv>(graph) == 110 - 5);  // Each of five CSP stages begins with a pair.
  for (const Node& node : graph.nodes) {
    if (const auto* pool = std::get_if<op::Pool>(&node.op)) CHECK(pool->window.height == 5);
  }
}

TEST_CASE("a layer that is to stay in float is followed through fusion and is not merged") {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId x = builder.input("x", {1, 4, 2, 2});
  op::Conv conv{16};
  conv.bias.resize(16);
  for (const std::string name : {"a", "b"}) {
    const ValueId y = builder.activation(name + "/relu", builder.add(name, conv, {x}), {Activation::leaky});
    model.graph.outputs.push_back(builder.unary(name + "/tanh", Unary::tanh, y));
  }
  model.hints.float_layers = {"a/relu"};
  passes::optimise(model);
  CHECK(model.hints.float_layers == std::vector<std::string>{"a"});
  CHECK(count_of<op::Conv>(model.graph) == 2);
}

}  // namespace saccade::test
