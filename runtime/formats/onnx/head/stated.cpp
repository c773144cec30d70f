#include "runtime/formats/onnx/head/stated.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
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

/// The convention that one output's shape gives away, by its cells or by the number of labels.
const char* convention_of(const Graph& graph, const Shape& shape, std::int64_t labels) {
  const Shape& input = graph.shape(graph.inputs[0]);
  std::int64_t cells = 0;
  for (const int stride : {8, 16, 32}) cells += (input[2] / stride) * (input[3] / stride);
  if (shape[1] > 4 && shape[1] < shape[2] && (labels > 0 ? shape[1] == 4 + labels : shape[2] == cells))
    return "yolov8";
  if (shape[2] > 5 && shape[1] == 3 * cells && (labels == 0 || shape[2] == 5 + labels)) return "yolov5";
  return nullptr;
}

/// Ultralytics' end-to-end rows are x1, y1, x2, y2, score and class.
Head final_rows(ValueId rows, int classes) {
  const auto columns = [&](int offset, int count) {
    return HeadTensor{rows, HeadTensor::Layout::numbers_last, offset, 0, count};
  };
  HeadLevel level;
  level.strides = HeadLevel::Strides::stated;
  level.boxes = columns(0, 4);
  level.scores = columns(4, 1);
  level.class_ids = columns(5, 1);
  Head head{{level}, classes};
  head.suppression.enabled = false;
  return head;
}

}  // namespace

std::optional<Head> guess_head(Model& model, const std::vector<ValueId>& outputs, const Metadata& metadata) {
  std::vector<Shape> shapes;
  for (const ValueId output : outputs) shapes.push_back(model.graph.shape(output));
  if (shapes.empty() ||
      std::any_of(shapes.begin(), shapes.end(), [](const Shape& s) { return s.size() != 3 || s[0] != 1; }))
    return {};
  const auto labels = static_cast<int>(metadata.labels.size());
  const char* name = shapes.size() == 1 ? convention_of(model.graph, shapes[0], labels) : nullptr;
  if (shapes.size() == 2 && shapes[0][1] == shapes[1][1] && (shapes[0][2] == 4) != (shapes[1][2] == 4) &&
      std::min(shapes[0][2], shapes[1][2]) > 1 && shapes[0][1] >= std::max(shapes[0][2], shapes[1][2]))
    name = "ssd";
  const bool ends = name == nullptr && shapes.size() == 1 && shapes[0][2] == 6 && labels > 0;
  if (name == nullptr && !ends) return {};
  log::warn(
      "{}: its head could not be checked, and is read as {} from its shape alone. A card's `head` overrides "
      "that",
      model.path, ends ? "corners, score and class" : name);
  return ends ? final_rows(outputs[0], labels) : stated_head(model.graph, outputs, name);
}

std::string stated_head_names() {
  std::string names;
  for (const Convention& convention : kConventions)
    names += fmt::format("{}{} ({})", names.empty() ? "" : "; ", convention.name, convention.meaning);
  return names;
}

Head stated_head(Graph& graph, const std::vector<ValueId>& outputs, const std::string& name) {
  const auto convention = std::find_if(kConventions.begin(), kConventions.end(),
                                       [&](const Convention& c) { return name == c.name; });
  if (convention == kConventions.end())
    throw InputError(fmt::format("the card's head, '{}', is not one of {}", name, stated_head_names()));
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
