// How many candidates a head passes depends on the far tail of its logits, so it is measured, not predicted.
#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/engine/engine.h"
#include "runtime/image/image.h"
#include "runtime/synthetic/random_weights.h"

namespace saccade::synthetic {
namespace {

constexpr float kBoxSpread = 0.5F;
constexpr float kScoreSpread = 2;
constexpr float kThreshold = 0.25F;

/// A head's convolution, and what it gives on the noise image.
struct Map {
  op::Conv* conv = nullptr;
  std::vector<float> numbers;  ///< Channels last.
  std::vector<bool> shifts;    ///< For each channel, whether raising it raises a score.
};
using Maps = std::map<ValueId, Map>;

Maps measure(Model& model) {
  hal::BackendRequest request = engine::backend_request(model.options);
  if (request.precision == hal::Precision::int8) request.precision.reset();
  const engine::Target target{hal::make_backend(hal::choose_backend(request))};
  Image image(1920, 1080);
  image.pixels = noise_image(image.width, image.height, 0);
  engine::Engine engine(model, target, {engine::Task::measure});
  engine.run(to_frame(std::move(image)));

  Maps maps;
  const std::vector<int> writers = writers_of(model.graph);
  for (std::size_t i = 0; i < model.graph.outputs.size(); ++i) {
    const ValueId value = model.graph.outputs[i];
    Node* node = writers[value] < 0 ? nullptr : &model.graph.nodes[writers[value]];
    auto* conv = node != nullptr && node->inputs.size() == 1 ? std::get_if<op::Conv>(&node->op) : nullptr;
    if (conv == nullptr || conv->activation.kind != hal::Activation::identity) continue;
    maps[value] = {conv, engine.read(i, 0, engine::Order::channels_last), std::vector<bool>(conv->filters)};
  }
  return maps;
}

std::vector<std::size_t> channels_of(const HeadLevel& level, const HeadTensor& tensor) {
  std::vector<std::size_t> channels;
  for (int anchor = 0; anchor < level.anchor_count; ++anchor) {
    for (int number = 0; number < tensor.count; ++number)
      channels.push_back(tensor.offset + anchor * tensor.anchor_step + number);
  }
  return channels;
}

/// Gives `channels`, taken together, a mean of 0 and that spread.
void standardise(const std::vector<std::size_t>& channels, float spread, Map& map,
                 std::vector<float>& weights) {
  const std::size_t width = map.conv->filters;
  double count = 0, sum = 0, squares = 0;
  for (const std::size_t channel : channels) {
    for (std::size_t at = channel; at < map.numbers.size(); at += width, ++count) {
      sum += map.numbers[at];
      squares += double{map.numbers[at]} * map.numbers[at];
    }
  }
  const double mean = sum / count;
  const double variance = squares / count - mean * mean;
  const auto gain = static_cast<float>(variance > 0 ? spread / std::sqrt(variance) : 1);
  const auto apply = [&](float& x) { x = (x - static_cast<float>(mean)) * gain; };
  const std::size_t length = weights.size() / width;
  for (const std::size_t channel : channels) {
    apply(map.conv->bias[channel]);
    for (std::size_t at = channel; at < map.numbers.size(); at += width) apply(map.numbers[at]);
    for (std::size_t at = channel * length; at < (channel + 1) * length; ++at) weights[at] *= gain;
  }
}

/// Each channel alone, unless the grid is too small to tell one channel's spread from chance.
void standardise(const HeadLevel& level, const HeadTensor& tensor, float spread, Map& map) {
  constexpr std::size_t kEnoughCells = 64;
  const std::vector<std::size_t> channels = channels_of(level, tensor);
  std::vector<float> weights = *map.conv->weights;
  if (map.numbers.size() < kEnoughCells * map.conv->filters) {
    standardise(channels, spread, map, weights);
  } else {
    for (const std::size_t channel : channels) standardise({channel}, spread, map, weights);
  }
  map.conv->weights = share(std::move(weights));
}

void mark_shifts(const HeadLevel& level, const HeadTensor& tensor, int except, Map& map) {
  int index = 0;
  for (const std::size_t channel : channels_of(level, tensor))
    map.shifts[channel] = index++ % tensor.count != except;
}

int count_candidates(const Head& head, const HeadLevel& level, const Maps& maps, float shift) {
  const auto at = [&](const HeadTensor& tensor, std::size_t cell, int anchor, int number) {
    const Map& map = maps.at(tensor.value);
    const std::size_t channel = tensor.offset + anchor * tensor.anchor_step + number;
    return map.numbers[cell * map.shifts.size() + channel] + (map.shifts[channel] ? shift : 0);
  };
  const Map& scores = maps.at(level.scores.value);
  const bool softmax = level.coding.scores == hal::ScoreFunction::softmax;
  std::vector<float> classes(head.classes);
  int count = 0;
  for (std::size_t cell = 0; cell < scores.numbers.size() / scores.shifts.size(); ++cell) {
    for (int anchor = 0; anchor < level.anchor_count; ++anchor) {
      const float objectness = level.objectness ? hal::sigmoid(at(*level.objectness, cell, anchor, 0)) : 1;
      if (objectness <= kThreshold) continue;
      float total = 0;
      for (int k = 0; k < head.classes; ++k) {
        const float x = at(level.scores, cell, anchor, k);
        total += classes[k] = softmax ? std::exp(x) : hal::sigmoid(x);
      }
      const float least = kThreshold / objectness * (softmax ? total : 1);
      for (int k = 0; k < head.classes; ++k) count += k != head.background && classes[k] > least ? 1 : 0;
    }
  }
  return count;
}

}  // namespace

void aim_random_head(Model& model) {
  const Head& head = *model.head;
  Maps maps = measure(model);
  const auto is_measured = [&](const HeadLevel& level) {
    return maps.count(level.boxes.value) != 0 && maps.count(level.scores.value) != 0 &&
           (!level.objectness || maps.count(level.objectness->value) != 0);
  };
  if (!std::all_of(head.levels.begin(), head.levels.end(), is_measured)) return;
  for (const HeadLevel& level : head.levels) {
    standardise(level, level.boxes, kBoxSpread, maps[level.boxes.value]);
    standardise(level, level.scores, kScoreSpread, maps[level.scores.value]);
    mark_shifts(level, level.scores, head.background, maps[level.scores.value]);
    if (!level.objectness) continue;
    standardise(level, *level.objectness, kScoreSpread, maps[level.objectness->value]);
    mark_shifts(level, *level.objectness, -1, maps[level.objectness->value]);
  }
  float low = -16, high = 4;
  while (high - low > 0.01F) {
    const float middle = (low + high) / 2;
    int count = 0;
    for (const HeadLevel& level : head.levels) count += count_candidates(head, level, maps, middle);
    (count < kRandomCandidates ? low : high) = middle;
  }
  for (auto& [value, map] : maps) {
    for (std::size_t k = 0; k < map.shifts.size(); ++k) map.conv->bias[k] += map.shifts[k] ? high : 0;
  }
}

}  // namespace saccade::synthetic
