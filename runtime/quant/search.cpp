#include "runtime/quant/search.h"

#include <algorithm>
#include <iterator>

namespace saccade::quant {
namespace {

/// The layers that may be kept, best first. A layer in float costs a conversion and its own multiplies, so
/// its harm is weighed against both.
Layers shortlist(const Graph& graph, Layers layers, const std::map<int, double>& harm) {
  const auto multiplies = [&](int layer) {
    return static_cast<double>(multiply_count(graph, graph.nodes[layer]));
  };
  double total = 0;
  for (const int layer : layers) total += multiplies(layer);
  const double typical = total / static_cast<double>(layers.size());
  const auto merit = [&](int layer) { return harm.at(layer) / (typical + multiplies(layer)); };
  std::stable_sort(layers.begin(), layers.end(), [&](int a, int b) { return merit(a) > merit(b); });

  Layers chosen;
  double spare = total / 2;
  for (const int layer : layers) {
    if (chosen.size() == (layers.size() + 3) / 4 || multiplies(layer) > spare) continue;
    chosen.push_back(layer);
    spare -= multiplies(layer);
  }
  return chosen;
}

}  // namespace

Compromise keep_harmful_layers(const Model& model, const Graph& whole, const Layers& layers,
                               const SelfCheck& check, double limit, const ProgressCallback& progress) {
  std::map<int, double> harm;
  for (const int layer : layers) {
    harm[layer] = check.rough_loss(restrict_to(model, whole, {layer}));
    if (progress)
      progress("finding harmful layers", static_cast<std::int64_t>(harm.size()),
               static_cast<std::int64_t>(layers.size()));
  }
  const Layers ranked = shortlist(model.graph, layers, harm);
  const auto keep_first = [&](std::size_t count) {
    Compromise trial{
        {}, 0, Layers(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(count)), harm};
    Layers rest;
    std::copy_if(layers.begin(), layers.end(), std::back_inserter(rest),
                 [&](int layer) { return std::count(trial.kept.begin(), trial.kept.end(), layer) == 0; });
    trial.graph = restrict_to(model, whole, rest);
    trial.found = check.run(trial.graph);
    trial.loss = check.loss(trial.found);
    return trial;
  };

  Compromise best = keep_first(ranked.size());
  for (std::size_t too_few = 0; best.loss <= limit && too_few + 1 < best.kept.size();) {
    Compromise trial = keep_first((too_few + best.kept.size()) / 2);
    if (trial.loss <= limit)
      best = std::move(trial);
    else
      too_few = trial.kept.size();
  }
  return best;
}

}  // namespace saccade::quant
