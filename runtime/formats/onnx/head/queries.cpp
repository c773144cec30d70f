#include "runtime/formats/onnx/head/queries.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "base/join.h"
#include "base/log.h"

namespace saccade::onnx {
namespace {

/// How far back from the outputs to look.
constexpr std::size_t kMostBoxTables = 24, kMostLogitTables = 8;

/// What a graph's values were made by.
class Ancestry {
 public:
  explicit Ancestry(const Graph& graph) : graph_(graph), writers_(writers_of(graph)) {}

  bool has_attention() const {
    return std::any_of(graph_.nodes.begin(), graph_.nodes.end(), [&](const Node& node) {
      const Node* weights = is_any<op::MatMul>(node.op) ? source(node.inputs[0]) : nullptr;
      return weights != nullptr && !is_constant(node.inputs[1]) && is_any<op::Softmax>(weights->op);
    });
  }

  /// Whether it is a linear layer's output, with its scales and bias, plus up to `terms` computed tensors.
  bool is_linear(ValueId value, int terms, int depth = 0) const {
    const Node* node = source(value);
    if (node == nullptr || depth > 4) return false;
    if (is_any<op::MatMul>(node->op)) return is_constant(node->inputs[1]);
    const auto* step = std::get_if<op::Binary>(&node->op);
    if (step == nullptr || (step->kind != BinaryKind::add && step->kind != BinaryKind::multiply))
      return false;
    const bool computed = !is_constant(node->inputs[0]) && !is_constant(node->inputs[1]);
    if (computed && (step->kind == BinaryKind::multiply || --terms < 0)) return false;
    return is_linear(node->inputs[0], terms, depth + 1) || is_linear(node->inputs[1], terms, depth + 1);
  }

  /// Whether boxes are the sigmoid of one linear layer, with no reference added to any of their numbers.
  bool are_regressed_outright(ValueId boxes) const {
    const ValueId regressed = before_sigmoid(boxes);
    return regressed != kNoValue && is_linear(regressed, 0) && !has_joined_columns(regressed);
  }

  /// x, for sigmoid(x); else kNoValue.
  ValueId before_sigmoid(ValueId value) const {
    const op::Unary* unary = unary_of(value);
    return unary != nullptr && unary->activation.kind == hal::Activation::logistic ? source(value)->inputs[0]
                                                                                   : kNoValue;
  }

  /// Whether boxes are made as only centres and sizes are: by a sigmoid, or ending in exp(x) * a former size.
  bool are_centred(ValueId boxes) const {
    const Node* product = source(boxes);
    const auto is_exp = [&](ValueId factor) {
      return unary_of(factor) != nullptr && unary_of(factor)->kind == UnaryKind::exp;
    };
    return before_sigmoid(boxes) != kNoValue ||
           (product != nullptr && std::any_of(product->inputs.begin(), product->inputs.end(), is_exp));
  }

 private:
  bool is_constant(ValueId value) const { return graph_.values[value].constant != nullptr; }

  const Node* writer(ValueId value) const {
    return writers_[value] < 0 ? nullptr : &graph_.nodes[writers_[value]];
  }

  static bool only_moves(const Node* node) {
    return node != nullptr && is_any<op::Reshape, op::Transpose, op::Slice, op::Concat>(node->op);
  }

  /// The node that computed its last numbers, before they were only moved.
  const Node* source(ValueId value) const {
    const Node* node = writer(value);
    while (only_moves(node)) node = writer(node->inputs.back());
    return node;
  }

  /// Whether its rows were put together from parts, so that `source` speaks for only the last of those.
  bool has_joined_columns(ValueId value) const {
    for (const Node* node = writer(value); only_moves(node); node = writer(node->inputs.back()))
      if (is_any<op::Concat>(node->op) && graph_.shape(node->inputs[0]).back() != graph_.shape(value).back())
        return true;
    return false;
  }

  const op::Unary* unary_of(ValueId value) const {
    return source(value) == nullptr ? nullptr : std::get_if<op::Unary>(&source(value)->op);
  }

  const Graph& graph_;
  std::vector<int> writers_;
};

/// A tensor of the file with a row for each query.
struct QueryTable {
  std::string name;
  ValueId value;
  std::int64_t queries, columns;
};

/// The last `most` that `fits`, in the file's order.
template <class Fits>
std::vector<QueryTable> last_tables(const Translator& translator, std::size_t most, Fits fits) {
  std::vector<QueryTable> tables;
  for (const Layer& layer : translator.file().body.layers) {
    for (const std::string& name : layer.outputs) {
      const Tensor* tensor = translator.find(name);
      if (tensor == nullptr || tensor->is_constant() || tensor->rank() < 2) continue;
      const QueryTable table{name, tensor->value, tensor->shape[tensor->rank() - 2], tensor->shape.back()};
      if (table.queries * table.columns == tensor->size() && fits(table)) tables.push_back(table);
    }
  }
  tables.erase(tables.begin(), tables.end() - static_cast<std::ptrdiff_t>(std::min(tables.size(), most)));
  return tables;
}

/// Runs the file from two tables on, with one object planted in them. Its other inputs, which give the size
/// of the picture, are all 1.
class QueryRehearsal {
 public:
  using Numbers = std::array<float, 4>;
  static constexpr Numbers kBox{0.31F, 0.37F, 0.47F, 0.59F};
  static constexpr float kLogit = 5.3F, kOtherLogits = -0.9F;

  QueryRehearsal(const Translator& translator, const Value& picture, const QueryTable& boxes,
                 const QueryTable& logits)
      : input_(picture.shape) {
    const File& file = translator.file();
    const std::vector<std::string> targets = cut_off(translator, picture.name, boxes.name, logits.name);
    if (targets.empty()) return;
    Graph unused;
    Translator rest(file, unused, Rounding::scales, translator.baked_batch());
    for (const Layer& layer : file.body.layers)
      for (const std::string& name : layer.outputs)
        if (translator.find(name) != nullptr && translator.find(name)->is_constant())
          rest.bind(name, *translator.find(name));
    const auto plant = [&](const std::string& name, float fill, const std::vector<float>& first) {
      const Tensor& like = *translator.find(name);
      std::vector<float> numbers(like.size(), fill);
      std::copy(first.begin(), first.end(), numbers.begin());
      rest.bind(name, constant(like.shape, std::move(numbers), like.type));
    };
    for (const Port& port : file.body.inputs)
      if (port.name != picture.name) plant(port.name, 1, {});
    plant(boxes.name, 0, {kBox.begin(), kBox.end()});
    plant(logits.name, kOtherLogits, {kLogit});
    rest.run(targets);
    for (const std::string& name : targets)
      if (const Tensor* output = rest.find(name); output != nullptr && output->is_constant())
        results_.insert(results_.end(), output->numbers->begin(), output->numbers->end());
  }

  bool gives(float wanted) const {
    return std::any_of(results_.begin(), results_.end(),
                       [&](float x) { return std::abs(x - wanted) <= 1e-4F * wanted; });
  }

  /// From 0 to 1, or in the network's pixels.
  bool gives(const Numbers& box) const {
    const auto scaled = [&](std::int64_t width, std::int64_t height) {
      const auto across = static_cast<float>(width), down = static_cast<float>(height);
      return gives(box[0] * across) && gives(box[1] * down) && gives(box[2] * across) && gives(box[3] * down);
    };
    return scaled(1, 1) || scaled(input_[3], input_[2]);
  }

  /// The outputs that need more of the picture than the tables hold.
  const std::vector<std::string>& other_outputs() const { return others_; }

 private:
  /// The outputs that do not.
  std::vector<std::string> cut_off(const Translator& translator, const std::string& picture,
                                   const std::string& boxes, const std::string& logits) {
    std::unordered_set<std::string> seeing{picture};
    const auto sees = [&](const std::string& name) { return seeing.count(name) != 0; };
    for (const Layer& layer : translator.file().body.layers) {
      if (std::none_of(layer.reads.begin(), layer.reads.end(), sees)) continue;
      for (const std::string& name : layer.outputs)
        if (name != boxes && name != logits &&
            (translator.find(name) == nullptr || !translator.find(name)->is_constant()))
          seeing.insert(name);
    }
    std::vector<std::string> outputs;
    for (const std::string& name : translator.file().body.outputs)
      (sees(name) ? others_ : outputs).push_back(name);
    return outputs;
  }

  Shape input_;
  std::vector<float> results_;
  std::vector<std::string> others_;
};

struct Queries {
  QueryTable boxes, logits;
  hal::BoxCoding form;
  bool softmax;
  std::vector<std::string> other_outputs;
};

std::optional<Queries> prove_queries(const Translator& translator, const Ancestry& ancestry,
                                     const Value& picture, const QueryTable& boxes,
                                     const QueryTable& logits) try {
  using Numbers = QueryRehearsal::Numbers;
  const QueryRehearsal file(translator, picture, boxes, logits);
  const auto [a, b, c, d] = QueryRehearsal::kBox;
  Queries queries{boxes, logits, hal::BoxCoding::centre_size, false, file.other_outputs()};
  const bool gives_sigmoids = file.gives(hal::sigmoid(QueryRehearsal::kLogit));
  if (file.gives(Numbers{(a + c) / 2, (b + d) / 2, c - a, d - b})) {
    queries.form = hal::BoxCoding::corners_xy;
  } else if (!file.gives(Numbers{a - c / 2, b - d / 2, a + c / 2, b + d / 2})) {
    if (!file.gives(QueryRehearsal::kBox) || !ancestry.are_centred(boxes.value)) return {};
    // The sigmoids of four classes look just like a box. Only a reference that is added tells them apart.
    if (logits.columns == 4 && gives_sigmoids && ancestry.are_regressed_outright(boxes.value)) return {};
  }

  const float others = std::exp(QueryRehearsal::kOtherLogits - QueryRehearsal::kLogit);
  if (gives_sigmoids) return queries;
  if (file.gives(QueryRehearsal::kLogit)) {
    // Bare logits. The first DETR regresses its boxes outright and has a class for "no object". All that
    // refine reference boxes were trained with a sigmoid for each class.
    queries.softmax = ancestry.are_regressed_outright(boxes.value) && logits.columns > 1;
    return queries;
  }
  queries.softmax = true;
  if (logits.columns > 1 && file.gives(1 / (1 + static_cast<float>(logits.columns - 1) * others)))
    return queries;
  return {};
} catch (const InputError&) {
  return {};
}

/// The last logits, and the first boxes, which no post-processor has scaled yet.
std::optional<Queries> find_queries(const Translator& translator, const Graph& graph, const Value& picture) {
  const Ancestry ancestry(graph);
  if (!ancestry.has_attention()) return {};
  const auto all_boxes =
      last_tables(translator, kMostBoxTables, [](const QueryTable& table) { return table.columns == 4; });
  const auto all_logits = last_tables(translator, kMostLogitTables, [&](const QueryTable& table) {
    const auto same_rows = [&](const QueryTable& boxes) { return boxes.queries == table.queries; };
    return ancestry.is_linear(table.value, 1) && std::any_of(all_boxes.begin(), all_boxes.end(), same_rows);
  });
  for (auto logits = all_logits.rbegin(); logits != all_logits.rend(); ++logits)
    for (const QueryTable& boxes : all_boxes)
      if (boxes.queries == logits->queries && boxes.value != logits->value)
        if (auto queries = prove_queries(translator, ancestry, picture, boxes, *logits)) return queries;
  return {};
}

Head head_of_queries(Graph& graph, const Queries& queries) {
  GraphBuilder builder(graph);
  const auto whole = [&](ValueId value) {
    return HeadTensor{value, HeadTensor::Layout::numbers_last, 0, 0,
                      static_cast<int>(graph.shape(value).back())};
  };
  HeadLevel level;
  level.coding.boxes = queries.form;
  level.strides = HeadLevel::Strides::input;
  level.boxes = whole(queries.boxes.value);
  Head head{{}, static_cast<int>(queries.logits.columns)};
  head.suppression.enabled = false;
  if (queries.softmax) {  // Each query is then one object at most.
    const std::string& name = queries.logits.name;
    const int axis = static_cast<int>(graph.shape(queries.logits.value).size()) - 1;
    const ValueId shares = builder.add(name + "/softmax", op::Softmax{axis}, {queries.logits.value});
    const ValueId objects = builder.slice(name + "/objects", shares, axis, 0, --head.classes);
    level.scores = whole(builder.add(name + "/score", op::Reduce{ReduceKind::max, {axis}}, {objects}));
    level.class_ids = whole(builder.add(name + "/class", op::Reduce{ReduceKind::arg_max, {axis}}, {objects}));
  } else {
    level.coding.scores = hal::ScoreFunction::logistic;
    level.scores = whole(queries.logits.value);
  }
  head.levels = {level};
  return head;
}

/// Some people append NMS to an export all the same.
void follow_embedded_nms(const Translator& translator, hal::Suppression& suppression) {
  for (const Layer& layer : translator.file().body.layers) {
    const Tensor* iou = layer.type == "NonMaxSuppression" && layer.inputs.size() > 3
                            ? translator.find(layer.inputs[3])
                            : nullptr;
    if (iou == nullptr || !iou->is_constant() || iou->size() != 1) continue;
    suppression.enabled = true;
    suppression.iou = hal::clamp(iou->numbers->front(), 0, 1);
  }
}

/// Backbones that keep ImageNet's normalisation begin with a wide window: ResNet's 7x7, Swin's and
/// ConvNeXt's 4x4, or a vision transformer's patches. The real-time families begin with 3x3.
void name_query_family(Model& model, bool softmax) {
  const Graph& graph = model.graph;
  int widest = 0;
  for (const Node& node : graph.nodes)
    if (const auto* conv = std::get_if<op::Conv>(&node.op);
        conv != nullptr && graph.shape(node.inputs[0])[1] <= 3)
      widest = std::max(widest, conv->window.width);
  model.preprocessing = {};
  model.preprocessing.scale.fill(1.F / 255);
  model.family = "RT-DETR/D-FINE/DEIM";
  if (widest <= 3 && !softmax) return;
  model.preprocessing.mean = {123.675F, 116.28F, 103.53F};
  model.preprocessing.scale = {1 / 58.395F, 1 / 57.12F, 1 / 57.375F};
  model.family = softmax ? "DETR" : widest > 7 ? "RF-DETR/DEIMv2" : "Deformable DETR";
  if (!softmax && widest <= 7)
    model.preprocessing_doubt =
        "the file does not say how to feed it: taking RGB, stretched, with ImageNet's mean and deviation";
}

}  // namespace

bool recognise_queries(const Translator& translator, Model& model) {
  Graph& graph = model.graph;
  const auto picture = std::find_if(graph.inputs.begin(), graph.inputs.end(),
                                    [&](ValueId input) { return graph.shape(input).size() == 4; });
  if (picture == graph.inputs.end()) return false;
  const std::optional<Queries> queries = find_queries(translator, graph, graph.values[*picture]);
  if (!queries) return false;
  std::iter_swap(graph.inputs.begin(), picture);
  model.head = head_of_queries(graph, *queries);
  follow_embedded_nms(translator, model.head->suppression);
  name_query_family(model, queries->softmax);
  if (!queries->other_outputs.empty())
    log::warn("{}: detections leave out its output {}, which `saccade infer` gives", model.path,
              join_first(queries->other_outputs, 8));
  return true;
}

}  // namespace saccade::onnx
