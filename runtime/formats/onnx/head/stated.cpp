#include "runtime/formats/onnx/head/stated.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "runtime/formats/onnx/head/prediction.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

using hal::BoxCoding;

struct Convention {
  const char* name;
  const char* meaning;
  BoxCoding form;
  bool normalised, objectness, background;
};

constexpr std::array<Convention, 5> kConventions{{
    {"yolov5", "centre and size in pixels, objectness, classes", BoxCoding::centre_size, false, true, false},
    {"yolov8", "centre and size in pixels, classes", BoxCoding::centre_size, false, false, false},
    {"corners", "corners in pixels, classes", BoxCoding::corners_xy, false, false, false},
    {"detr", "centre and size from 0 to 1, classes", BoxCoding::centre_size, true, false, false},
    {"ssd", "corners from 0 to 1, background, classes", BoxCoding::corners_xy, true, false, true},
}};

/// One output of boxes and scores, or one of each. Rows are the longer axis.
std::optional<Prediction> lay_out(const Graph& graph, const std::vector<ValueId>& outputs) {
  std::vector<Table> tables;
  for (const ValueId output : outputs)
    if (graph.shape(output).size() >= 2) tables.push_back(tables_of(graph, output)[0]);
  if (tables.size() >= 2 && tables[0].rows == tables[1].rows) {
    if (tables[0].columns == 4) return Prediction{tables[0], tables[1]};
    if (tables[1].columns == 4) return Prediction{tables[1], tables[0]};
  }
  return tables.empty() ? std::nullopt : std::optional(Prediction{tables[0], tables[0]});
}

const Node* last_arg_max(const Graph& graph) {
  const auto found = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [](const Node& node) {
    const auto* reduce = std::get_if<op::Reduce>(&node.op);
    return reduce != nullptr && reduce->kind == hal::Reduce::Kind::arg_max;
  });
  return found == graph.nodes.rend() ? nullptr : &*found;
}

/// Each row is x1, y1, x2, y2, a score and a class.
Head rows_head(const Graph& graph, const std::vector<ValueId>& outputs, const Metadata& metadata) {
  const int classes = classes_of_rows(graph, metadata);
  if (outputs.size() != 1 || graph.shape(outputs[0]).size() < 2 || graph.shape(outputs[0]).back() != 6)
    throw InputError("the card's head, 'rows', needs one output of six columns");
  if (classes == 0)
    throw InputError("the card's head, 'rows', needs the classes' `names` in the file's metadata");
  const auto columns = [&](int offset, int count) {
    return HeadTensor{outputs[0], HeadTensor::Layout::numbers_last, offset, 0, count};
  };
  HeadLevel level;
  level.strides = HeadLevel::Strides::stated;
  level.boxes = columns(0, 4);
  level.scores = columns(4, 1);
  level.class_ids = columns(5, 1);
  Head head{{level}, classes};
  // End-to-end exports give their best rows, which need no NMS. Those for DeepStream give them all.
  const auto is_top_k = [](const Node& node) { return std::holds_alternative<op::TopK>(node.op); };
  head.suppression.enabled =
      last_arg_max(graph) != nullptr && std::none_of(graph.nodes.begin(), graph.nodes.end(), is_top_k);
  return head;
}

std::string head_names() {
  std::string names;
  for (const Convention& convention : kConventions)
    names += fmt::format("{} ({}); ", convention.name, convention.meaning);
  return names + "rows (corners in pixels, score, class)";
}

}  // namespace

int classes_of_rows(const Graph& graph, const Metadata& metadata) {
  const Node* choice = last_arg_max(graph);
  if (!metadata.labels.empty() || choice == nullptr) return static_cast<int>(metadata.labels.size());
  return static_cast<int>(element_count(graph.shape(choice->inputs[0])) /
                          element_count(graph.shape(choice->outputs[0])));
}

std::string advice_on_cards(const std::string& path) {
  return fmt::format(
      "If they hold decoded boxes and scores, write `head:` in a card beside the file, and give that as the "
      "model:\n    path: {}\n    head: NAME\nNAME is one of {}",
      std::filesystem::path(path).filename().string(), head_names());
}

Head stated_head(Graph& graph, const std::vector<ValueId>& outputs, const std::string& name,
                 const Metadata& metadata) {
  if (name == "rows") return rows_head(graph, outputs, metadata);
  const auto convention = std::find_if(kConventions.begin(), kConventions.end(),
                                       [&](const Convention& c) { return name == c.name; });
  if (convention == kConventions.end())
    throw InputError(fmt::format("the card's head, '{}', is not one of {}", name, head_names()));
  std::optional<Prediction> p = lay_out(graph, outputs);
  if (p) {
    p->form = convention->form;
    p->normalised = convention->normalised;
    p->objectness = convention->objectness;
    p->first_class = (p->boxes.value == p->scores.value ? 4 : 0) + (p->objectness ? 1 : 0);
  }
  if (!p || p->classes() < 1)
    throw InputError(fmt::format("its outputs are too narrow for the card's head, '{}'", name));
  return {{table_level(graph, *p)}, p->classes(), convention->background ? 0 : -1};
}

}  // namespace saccade::onnx
