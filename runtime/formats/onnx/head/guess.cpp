#include "runtime/formats/onnx/head/guess.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/log.h"
#include "runtime/engine/engine.h"
#include "runtime/formats/onnx/head/prediction.h"
#include "runtime/formats/onnx/head/stated.h"

namespace saccade::onnx {
namespace {

constexpr std::array<int, 3> kYoloStrides{8, 16, 32};

struct Guess {
  const char* name;          ///< As in a card.
  int anchors_per_cell = 0;  ///< When not 0, its rows are the cells of YOLO's levels, in order.
};

/// The likeliest first.
std::vector<Guess> guesses_for(const Graph& graph, const std::vector<ValueId>& outputs,
                               const Metadata& metadata) {
  std::vector<Shape> shapes;
  for (const ValueId output : outputs) shapes.push_back(graph.shape(output));
  if (std::any_of(shapes.begin(), shapes.end(), [](const Shape& s) { return s.size() != 3 || s[0] != 1; }))
    return {};
  if (shapes.size() == 2 && shapes[0][1] == shapes[1][1] && (shapes[0][2] == 4) != (shapes[1][2] == 4) &&
      std::min(shapes[0][2], shapes[1][2]) > 1 && shapes[0][1] >= std::max(shapes[0][2], shapes[1][2]))
    return {{"ssd"}};
  if (shapes.size() != 1) return {};

  const Shape &input = graph.shape(graph.inputs[0]), &shape = shapes[0];
  const auto labels = static_cast<std::int64_t>(metadata.labels.size());
  std::int64_t cells = 0;
  for (const int stride : kYoloStrides) cells += (input[2] / stride) * (input[3] / stride);
  std::vector<Guess> guesses;
  if (shape[1] > 4 && shape[1] < shape[2] && (labels > 0 ? shape[1] == 4 + labels : shape[2] == cells))
    guesses.push_back({"yolov8", shape[2] == cells ? 1 : 0});
  if (shape[2] > 5 && shape[1] == 3 * cells && (labels == 0 || shape[2] == 5 + labels))
    guesses.push_back({"yolov5", 3});
  if (shape[2] == 6 && classes_of_rows(graph, metadata) > 0) guesses.push_back({"rows"});
  return guesses;
}

/// What the network gives for a picture of noise, on the CPU.
class Trial {
 public:
  Trial(const Graph& graph, const Head& head) : graph_(graph), head_(head), level_(head.levels[0]) {
    Model model;
    model.graph = graph;
    model.graph.outputs = values_of(head);
    remove_dead_nodes(model.graph);
    std::vector<FloatTensor> inputs;
    for (const ValueId input : graph.inputs) {
      inputs.push_back({graph.values[input].name, graph.shape(input),
                        std::vector<float>(element_count(graph.shape(input)))});
      std::int64_t position = 0;
      for (float& number : inputs.back().values) number = 0.5F + noise({input, 0, 0, position++}) / 4;
    }
    hal::BackendRequest request;
    request.kind = "cpu";
    const engine::Target target{hal::make_backend(hal::choose_backend(request, {}, 1))};
    std::vector<engine::Result> results = engine::Engine(model, target, {engine::Task::infer}).infer(inputs);
    for (std::size_t i = 0; i < model.graph.outputs.size(); ++i)
      numbers_[model.graph.outputs[i]] = std::move(results[0].tensors[i].values);
  }

  /// Empty where the numbers are what the guess says.
  std::string fault(const Guess& guess) const {
    std::string found = fault_of_scores();
    return found.empty() ? fault_of_boxes(guess) : found;
  }

 private:
  std::int64_t rows() const { return dims_of(graph_, level_, level_.boxes)[1]; }

  float at(const HeadTensor& tensor, std::int64_t row, int number) const {
    const std::int64_t width = graph_.shape(tensor.value).back(), column = tensor.offset + number;
    return numbers_.at(
        tensor.value)[tensor.layout == HeadTensor::Layout::numbers_last ? row * width + column
                                                                        : column * width + row];
  }

  std::string fault_of_scores() const {
    constexpr float kSlack = 0.01F;
    for (std::int64_t row = 0; row < rows(); ++row) {
      float total = 0;
      for (int i = level_.objectness ? -1 : 0; i < level_.scores.count; ++i) {
        const float score = i < 0 ? at(*level_.objectness, row, 0) : at(level_.scores, row, i);
        if (!(score >= -kSlack && score <= 1 + kSlack))
          return fmt::format("it gives a score of {:.3g}", score);
        total += score;
      }
      if (head_.background >= 0 && std::abs(total - 1) > kSlack) return "its scores do not add up to 1";
      const float id = level_.class_ids ? at(*level_.class_ids, row, 0) : 0;
      if (id != std::floor(id) || id >= static_cast<float>(head_.classes))
        return fmt::format("it gives a class of {:.3g}", id);
    }
    return "";
  }

  hal::Corners box(std::int64_t row) const {
    hal::Level bound{};
    bound.coding = coding_of(graph_, level_);
    float numbers[4];
    for (int i = 0; i < 4; ++i) numbers[i] = at(level_.boxes, row, i);
    return hal::decode_box(bound, 0, {}, numbers);
  }

  /// A box with anchors has its centre within a cell of its own cell's. One without holds its cell's centre.
  bool follows_its_cell(const hal::Corners& b, std::int64_t row, int anchors) const {
    const Shape& input = graph_.shape(graph_.inputs[0]);
    for (const int stride : kYoloStrides) {
      const std::int64_t columns = input[3] / stride, cells = input[2] / stride * columns;
      if (row >= cells * anchors) {
        row -= cells * anchors;
        continue;
      }
      const auto is_near = [&](float low, float high, std::int64_t cell) {
        const auto size = static_cast<float>(stride);
        return std::abs((low + high) / 2 - (static_cast<float>(cell) + 0.5F) * size) <=
               1.01F * size + (anchors == 1 ? (high - low) / 2 : 0);
      };
      return is_near(b.x1, b.x2, row % columns) && is_near(b.y1, b.y2, row % cells / columns);
    }
    return false;
  }

  std::string fault_of_boxes(const Guess& guess) const {
    const Shape& input = graph_.shape(graph_.inputs[0]);
    const auto width = static_cast<float>(input[3]), height = static_cast<float>(input[2]);
    std::int64_t ordered = 0, inside = 0, following = 0;
    float farthest = 0;
    for (std::int64_t row = 0; row < rows(); ++row) {
      const hal::Corners b = box(row);
      ordered += b.x2 >= b.x1 && b.y2 >= b.y1;
      inside += b.x2 >= 0 && b.y2 >= 0 && b.x1 <= width && b.y1 <= height;
      following += guess.anchors_per_cell == 0 || follows_its_cell(b, row, guess.anchors_per_cell);
      farthest = std::max({farthest, b.x2, b.y2});
    }
    const auto is_most = [&](std::int64_t count) { return 10 * count >= 9 * rows(); };
    if (!is_most(ordered)) return "its boxes end before they begin";
    if (!is_most(inside)) return "its boxes lie outside the picture";
    if (farthest < static_cast<float>(kYoloStrides[0]))
      return "its boxes are all within a few pixels of a corner";
    return is_most(following) ? "" : "its boxes do not follow their cells";
  }

  const Graph& graph_;
  const Head& head_;
  const HeadLevel& level_;
  std::map<ValueId, std::vector<float>> numbers_;
};

}  // namespace

std::optional<Head> guess_head(Model& model, const std::vector<ValueId>& outputs, const Metadata& metadata) {
  std::string refusal;
  for (const Guess& guess : guesses_for(model.graph, outputs, metadata)) {
    Head head = stated_head(model.graph, outputs, guess.name, metadata);
    const std::string fault = Trial(model.graph, head).fault(guess);
    if (fault.empty()) {
      log::warn(
          "{}: its head is read as {} from its shape, which a trial run bears out. A card's `head` overrides "
          "that",
          model.path, guess.name);
      return head;
    }
    if (refusal.empty())
      refusal = fmt::format("its outputs have the shape of {}, but {}. ", guess.name, fault);
  }
  if (refusal.empty()) return {};
  throw NoHead{refusal + advice_on_cards(model.path)};
}

}  // namespace saccade::onnx
