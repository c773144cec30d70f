#include "runtime/formats/onnx/feed.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/log.h"
#include "runtime/formats/onnx/translate/evaluator.h"

namespace saccade::onnx {
namespace {

/// What one channel of the first convolution's input is: `gain` times a channel of the picture, plus
/// `offset`.
struct ChannelMap {
  std::int64_t source;
  float gain, offset;
};

/// Evaluates the graph up to its first convolution, on pictures of one colour.
class Prologue {
 public:
  Prologue(const Graph& graph, ValueId end)
      : graph_(graph), end_(end), writers_(writers_of(graph)), evaluator_(graph, stops_of(graph), kSteps) {}

  /// None where the channel mixes the picture's, or depends on more than a few pixels.
  std::optional<ChannelMap> channel(std::int64_t index) try {
    const float offset = value(index, -1);
    std::optional<ChannelMap> map;
    for (std::int64_t source = 0; source < std::min<std::int64_t>(graph_.shape(graph_.inputs[0])[1], 4);
         ++source) {
      const float gain = value(index, source) - offset;
      if (gain == 0) continue;
      if (map || !std::isfinite(gain)) return {};
      map = ChannelMap{source, gain, offset};
    }
    return map;
  } catch (const Evaluator::TooCostly&) {
    return {};
  }

 private:
  static constexpr std::int64_t kSteps = 1 << 12;

  static std::vector<bool> stops_of(const Graph& graph) {
    std::vector<bool> stops(graph.values.size());
    for (const ValueId input : graph.inputs) stops[input] = true;
    for (const Node& node : graph.nodes)
      for (const ValueId output : node.outputs) stops[output] = !Evaluator::can_evaluate(node.op);
    return stops;
  }

  /// With 1 in the picture's channel `lit`, and 0 in the others.
  float value(std::int64_t channel, std::int64_t lit) {
    Evaluator::Source source;
    int resamplings = 0;
    const auto at_middle = [&](ValueId value, std::int64_t of_channel) {
      const Shape& shape = graph_.shape(value);
      return evaluator_.at(value, {0, of_channel, shape[2] / 2, shape[3] / 2}, source);
    };
    source = [&](ValueId value, const Index& index) {
      if (value == graph_.inputs[0]) return index[1] == lit ? 1.F : 0.F;
      // Resizing and pooling leave one colour as it is.
      const Node* node = writers_[value] < 0 ? nullptr : &graph_.nodes[writers_[value]];
      if (node == nullptr || ++resamplings > 4 ||
          !(std::holds_alternative<op::Resize>(node->op) || std::holds_alternative<op::Pool>(node->op)))
        throw Evaluator::TooCostly();
      return at_middle(node->inputs[0], index[1]);
    };
    return at_middle(end_, channel);
  }

  const Graph& graph_;
  ValueId end_;
  std::vector<int> writers_;
  Evaluator evaluator_;
};

/// The level of white that the graph expects, where its own arithmetic tells. A network is trained on numbers
/// of about 1, or of about 100, so it is those that a gain or a mean must lead to.
std::optional<float> white_for(const ChannelMap& map) {
  constexpr float kLarge = 16;
  const float gain = std::abs(map.gain), mean = std::abs(map.offset) / gain;
  if (gain < 1 / kLarge || mean > kLarge) return 255;
  if (std::abs(gain - 1) > 1e-3F || mean > 1e-3F) return 1;
  return {};
}

}  // namespace

void fit_feed_to_graph(Model& model, DataType input_type) {
  const Graph& graph = model.graph;
  const auto first = std::find_if(graph.nodes.begin(), graph.nodes.end(),
                                  [](const Node& node) { return std::holds_alternative<op::Conv>(node.op); });
  std::optional<float> white;
  bool swaps = false;
  if (first != graph.nodes.end() && !graph.inputs.empty() && graph.shape(graph.inputs[0]).size() == 4) {
    if (const auto map = Prologue(graph, first->inputs[0]).channel(0)) {
      white = white_for(*map);
      swaps = map->source == 2;
    }
  }
  if (input_type == DataType::u8) white = 255;

  Preprocessing& feed = model.preprocessing;
  const Preprocessing family = feed;
  if (white) {
    feed.mean.fill(0);
    feed.scale.fill(*white / 255);
  }
  feed.bgr = feed.bgr != swaps;
  if (feed.mean == family.mean && feed.scale == family.scale && !swaps) return;
  log::info("{}: it does some of its own pre-processing, so it is given {}", model.path, describe_feed(feed));
  if (!model.preprocessing_doubt.empty())
    model.preprocessing_doubt = "the file does not wholly say how to feed it: taking " + describe_feed(feed);
}

void feed_classifier(Model& model, DataType input_type, bool certain) {
  model.preprocessing = {};
  model.preprocessing.scale.fill(1.F / 255);
  if (!certain)
    model.preprocessing_doubt = fmt::format(
        "the file does not say how to feed it: taking {}. A classifier trained as ImageNet's are needs "
        "mean: [123.675, 116.28, 103.53] and scale: [0.017125, 0.017507, 0.017429]",
        describe_feed(model.preprocessing));
  fit_feed_to_graph(model, input_type);
}

std::string describe_feed(const Preprocessing& feed) {
  using Fit = hal::Preprocess::Fit;
  const auto level = [&](float pixel) { return std::lround((pixel - feed.mean[0]) * feed.scale[0]); };
  return fmt::format("{} from {} to {}, {}", feed.bgr ? "BGR" : "RGB", level(0), level(255),
                     feed.fit == Fit::stretch     ? "stretched"
                     : feed.fit == Fit::letterbox ? "in a centred letterbox"
                                                  : "in a top-left letterbox");
}

}  // namespace saccade::onnx
