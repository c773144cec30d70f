#include "runtime/formats/caffe/detection_rows.h"

#include <algorithm>
#include <cstring>

#include "hal/device/backend.h"
#include "runtime/formats/caffe/ssd.h"
#include "runtime/plan/views.h"

namespace saccade::caffe {
namespace {

/// Positions among the graph's outputs. The priors' maps follow.
enum Source : int { kBoxes, kScores, kImage };

class Rows {
 public:
  /// The values that `head` names are positions among the outputs, of which the first `sources` are ours.
  Rows(Head head, float threshold, std::size_t sources, std::vector<std::string> keep)
      : head_(std::move(head)), threshold_(threshold), sources_(sources), keep_(std::move(keep)) {}

  std::vector<FloatTensor> operator()(std::vector<FloatTensor> outputs, int samples) const {
    std::vector<FloatTensor> result{detect(outputs, samples)};
    for (std::size_t i = kImage; i < outputs.size(); ++i) {
      if (i >= sources_ || std::count(keep_.begin(), keep_.end(), outputs[i].name) != 0)
        result.push_back(std::move(outputs[i]));
    }
    return result;
  }

 private:
  hal::Program program_for(const std::vector<FloatTensor>& outputs) const {
    Graph shapes;
    for (const FloatTensor& output : outputs) shapes.values.push_back({output.name, output.dims});
    shapes.inputs = {kImage};
    const std::vector<float> priors = priors_of(shapes, head_.levels[0]);
    const std::int64_t count = outputs[kBoxes].dims[1];
    if (static_cast<std::int64_t>(priors.size()) != count * 8 || outputs[kScores].dims[1] != count) {
      throw InputError("the prior boxes, locations and confidences of '" + outputs[kBoxes].name +
                       "' differ in number");
    }
    hal::Program program;
    const auto add = [&](std::int64_t numbers) {
      hal::View view = plan::views::dense({1, count, 1, numbers});
      view.buffer = static_cast<int>(program.buffers.size());
      program.buffers.push_back({count * numbers * 4, nullptr, true});
      return view;
    };
    hal::HeadLevel level{head_.levels[0].coding, add(4), add(head_.classes), {}, {}, add(8)};
    auto bytes = std::make_shared<std::vector<std::uint8_t>>(priors.size() * sizeof(float));
    std::memcpy(bytes->data(), priors.data(), bytes->size());
    program.buffers.back() = {static_cast<std::int64_t>(bytes->size()), bytes};
    hal::Detect detect{{level}, threshold_, std::vector<std::uint8_t>(head_.classes, 1), head_.suppression};
    if (head_.background >= 0) detect.class_enabled[head_.background] = 0;
    detect.suppression.max_candidates =
        static_cast<int>(std::min<std::int64_t>(count * head_.classes, 1 << 20));
    program.operations.push_back({outputs[kBoxes].name, detect});
    return program;
  }

  /// Rows of image, class, score and normalised corners, by image and then by class.
  FloatTensor detect(const std::vector<FloatTensor>& outputs, int samples) const {
    const auto executable = hal::make_backend({"reference"})->compile(program_for(outputs), {});
    std::vector<float> rows;
    for (int sample = 0; sample < samples; ++sample) {
      for (const int source : {kBoxes, kScores}) {
        executable->write(source, 0,
                          &outputs[source].values[outputs[source].values.size() / samples * sample]);
      }
      std::vector<hal::Box> boxes = executable->run(1)[0].boxes;
      std::stable_sort(boxes.begin(), boxes.end(),
                       [](const hal::Box& a, const hal::Box& b) { return a.class_id < b.class_id; });
      for (const hal::Box& box : boxes) {
        rows.insert(rows.end(), {static_cast<float>(sample), static_cast<float>(box.class_id), box.score,
                                 box.x1, box.y1, box.x2, box.y2});
      }
    }
    for (int sample = 0, blanks = rows.empty() ? samples : 0; sample < blanks; ++sample) {
      rows.insert(rows.end(), {static_cast<float>(sample), -1, -1, -1, -1, -1, -1});
    }
    const auto count = static_cast<std::int64_t>(rows.size() / 7);
    return {outputs[kBoxes].name, {1, 1, count, 7}, std::move(rows)};
  }

  Head head_;
  float threshold_;
  std::size_t sources_;
  std::vector<std::string> keep_;
};

}  // namespace

Model::Finish add_detection_rows(const Layer& layer, const std::vector<PriorBoxes>& priors,
                                 const std::vector<std::string>& keep) {
  Head head = read_flat_detection_output(layer, priors);
  HeadLevel& level = head.levels[0];
  Graph& graph = layer.builder.graph();
  graph.values[level.boxes.value].name = layer.spec.tops[0];
  graph.outputs = {level.boxes.value, level.scores.value, graph.inputs[0]};
  for (PriorBoxes& part : level.priors) {
    const auto position =
        std::find(graph.outputs.begin(), graph.outputs.end(), part.map) - graph.outputs.begin();
    if (position == static_cast<std::ptrdiff_t>(graph.outputs.size())) graph.outputs.push_back(part.map);
    part.map = static_cast<ValueId>(position);
  }
  return Rows(head, layer.param("detection_output_param").number("confidence_threshold", 0),
              graph.outputs.size(), keep);
}

}  // namespace saccade::caffe
