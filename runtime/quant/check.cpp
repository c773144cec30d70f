#include "runtime/quant/check.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/quant/quantise.h"

namespace saccade::quant {
namespace {

constexpr float kWeakestCandidate = 0.01F;
constexpr int kMaxCandidates = 2000;
constexpr std::size_t kFewScenes = 4;

engine::Target target_on(const hal::BackendChoice& choice) {
  engine::Target target;
  target.backend = hal::make_backend(choice);
  return target;
}

/// A frame's best `kMaxCandidates` are all that the estimate looks at.
engine::Engine open_detector(Model model, const engine::Target& target) {
  engine::Options options;
  options.warn_of_truncation = false;
  return {std::move(model), target, options};
}

Detections candidates_of(engine::Engine& engine, const Frame& frame) {
  return engine::detections_of(engine.run(frame));
}

/// Sums of squares of one layer's error, and of its output about each channel's mean.
struct Energy {
  double error = 0, signal = 0;

  void add(const std::vector<float>& exact, const std::vector<float>& rounded, std::size_t channels) {
    std::vector<double> sums(channels);
    for (std::size_t pixel = 0; pixel < exact.size(); pixel += channels)
      for (std::size_t c = 0; c < channels; ++c) {
        const double x = exact[pixel + c], difference = rounded[pixel + c] - x;
        sums[c] += x;
        signal += x * x;
        error += difference * difference;
      }
    for (const double sum : sums)
      signal -= sum * sum * static_cast<double>(channels) / static_cast<double>(exact.size());
  }
};

}  // namespace

Targets open_targets(const hal::BackendChoice& choice) {
  Targets targets;
  targets.threads = choice.threads;
  hal::BackendChoice cpu;
  cpu.threads = targets.threads;
  targets.exact = target_on(choice.gpu ? hal::in_fp32(choice) : cpu);
  targets.int8 = target_on(choice.gpu && choice.int8 ? choice : cpu);
  return targets;
}

SelfCheck::SelfCheck(Model original, Targets targets, const std::vector<Frame>& frames)
    : original_(std::move(original)), targets_(std::move(targets)) {
  if (!original_.head) {
    for (const Frame& frame : frames) scenes_.push_back({frame, Reference({}, 1), {}});
    return;
  }
  drop_extras(*original_.head);
  hal::Suppression& suppression = original_.head->suppression;
  iou_ = suppression.enabled ? suppression.iou : 1;
  suppression.enabled = false;
  suppression.class_top_k = 0;
  suppression.max_detections = kMaxCandidates;
  original_.score = kWeakestCandidate;

  engine::Engine engine = open_detector(original_, targets_.exact);
  for (const Frame& frame : frames) {
    Scene scene{frame, Reference(candidates_of(engine, frame), iou_), {}};
    for (const Detection& object : scene.reference.objects())
      if (object.score > kConfident) scene.confident.push_back(object.class_id);
    scenes_.push_back(std::move(scene));
  }
  std::stable_sort(scenes_.begin(), scenes_.end(),
                   [](const Scene& a, const Scene& b) { return a.confident.size() > b.confident.size(); });
}

int SelfCheck::detections() const {
  std::size_t count = 0;
  for (const Scene& scene : scenes_) count += scene.confident.size();
  return static_cast<int>(count);
}

std::vector<std::string> SelfCheck::unseen_classes() const {
  if (!original_.head) return {};
  std::set<int> seen{original_.head->background};
  for (const Scene& scene : scenes_) seen.insert(scene.confident.begin(), scene.confident.end());
  const std::vector<int>& wanted = original_.classes;
  std::vector<std::string> names;
  for (int id = 0; id < static_cast<int>(original_.labels.size()); ++id)
    if (seen.count(id) == 0 && (wanted.empty() || std::count(wanted.begin(), wanted.end(), id) > 0))
      names.push_back(original_.labels[id]);
  return names;
}

Model SelfCheck::with_graph(const Graph& graph) const {
  Model model = original_;
  model.graph = graph;
  return model;
}

SelfCheck::Candidates SelfCheck::run_first(const Graph& graph, std::size_t scenes) const {
  if (!original_.head) return {};
  engine::Engine engine =
      open_detector(with_graph(graph), is_quantised(graph) ? targets_.int8 : targets_.exact);
  Candidates found;
  for (std::size_t i = 0; i < std::min(scenes, scenes_.size()); ++i)
    found.push_back(candidates_of(engine, scenes_[i].frame));
  return found;
}

double SelfCheck::loss(const Candidates& found) const {
  LossEstimate estimate;
  for (std::size_t i = 0; i < found.size(); ++i) estimate.add(scenes_[i].reference, found[i]);
  return estimate.points();
}

double SelfCheck::rough_loss(const Graph& graph) const { return loss(run_first(graph, kFewScenes)); }

std::vector<double> SelfCheck::errors(const Graph& graph, const Layers& layers) const {
  std::vector<ValueId> values;
  for (const int layer : layers) values.push_back(original_.graph.nodes[layer].outputs[0]);
  const auto open = [&](const Graph& form, const engine::Target& target) {
    Model probe = with_graph(form);
    probe.head.reset();
    probe.graph.outputs = values;
    return engine::Engine(probe, target, {engine::Task::measure});
  };
  engine::Engine exact = open(original_.graph, targets_.exact), rounded = open(graph, targets_.int8);
  std::vector<Energy> energies(values.size());
  for (std::size_t scene = 0; scene < std::min(kFewScenes, scenes_.size()); ++scene) {
    exact.run(scenes_[scene].frame);
    rounded.run(scenes_[scene].frame);
    for (std::size_t i = 0; i < values.size(); ++i)
      energies[i].add(exact.read(i, 0, engine::Order::channels_last),
                      rounded.read(i, 0, engine::Order::channels_last), graph.shape(values[i])[1]);
  }
  std::vector<double> errors;
  for (const Energy& energy : energies)
    errors.push_back(energy.signal > 0 ? std::sqrt(energy.error / energy.signal) : 0);
  return errors;
}

std::vector<Comparison> SelfCheck::most_different(const Candidates& found) const {
  std::vector<Comparison> all;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Scene& scene = scenes_[i];
    const Reference changed(found[i], iou_);
    Comparison both = compare(scene.frame, scene.reference.objects(), changed.objects(), kConfident);
    if (!both.exact.empty() || !both.int8.empty()) all.push_back(std::move(both));
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Comparison& a, const Comparison& b) { return a.difference > b.difference; });
  all.resize(std::min(all.size(), kFewScenes));
  return all;
}

}  // namespace saccade::quant
