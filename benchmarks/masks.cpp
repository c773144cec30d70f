// What masks add to a segmentation model's time, on real pictures as 1080p NV12.
//
//   masks_benchmark MODEL PICTURES [BATCH]
//
// The network alone is the same model with its boxes and its prototypes, but no weights for them and no
// masks. The three forms take turns on each batch, so that a change of clock touches all alike.
#include <fmt/core.h>

#include <chrono>
#include <functional>

#include "runtime/engine/masks.h"
#include "runtime/load/open.h"
#include "runtime/synthetic/benchmark.h"

namespace saccade {
namespace {

using Frames = std::vector<Frame>;

engine::Engine network_alone(Model model, const engine::Target& target) {
  engine::Options options;
  options.tensors = {model.graph.values[model.head->prototypes->value].name};
  drop_extras(*model.head);
  return {std::move(model), target, options};
}

/// The mean over the batches of each one's least time, in milliseconds, for each form.
std::vector<double> time_in_turn(const std::vector<std::function<void(const Frames&)>>& forms,
                                 const Frames& frames, int batch) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTries = 3;
  std::vector<double> means(forms.size());
  for (auto first = frames.begin(); first != frames.end(); first += batch) {
    const Frames some(first, first + batch);
    for (std::size_t form = 0; form < forms.size(); ++form) {
      Clock::duration least = Clock::duration::max();
      for (int i = 0; i < kTries; ++i) {
        const Clock::time_point start = Clock::now();
        forms[form](some);
        least = std::min(least, Clock::now() - start);
      }
      means[form] += std::chrono::duration<double, std::milli>(least).count() * batch /
                     static_cast<double>(frames.size());
    }
  }
  return means;
}

void compare(const ModelOptions& options, const std::string& pictures) {
  Model model = load::load_to_run(options, {});
  if (!model.head || !model.head->prototypes) throw InputError(model.path + " gives no masks");
  const engine::Target target = load::choose_target(model);
  engine::Engine whole(model, target), alone = network_alone(model, target);

  const auto run_alone = [&](const Frames& frames) {  // The engine would fetch the prototypes.
    alone.executable().submit({frames.begin(), frames.end()});
    alone.executable().collect();
  };
  const auto run_whole = [&](const Frames& frames) {
    whole.submit(engine::inputs_of(frames));
    return whole.collect();
  };
  const auto run_and_enlarge = [&](const Frames& frames) {
    for (const engine::Result& result : run_whole(frames))
      for (const InstanceMask& mask : result.masks) engine::pixels_of(mask);
  };
  const Frames frames = synthetic::picture_frames(whole.backend(), pictures, whole.batch());
  const std::vector<double> ms = time_in_turn({run_alone, run_whole, run_and_enlarge}, frames, whole.batch());
  fmt::print("{} in {}, batch {}: the network takes {:.3f} ms\n", whole.backend().choice().kind,
             whole.precision(), whole.batch(), ms[0]);
  fmt::print("with masks on the host, at the model's resolution: {:.3f} ms, {:+.1f}%\n", ms[1],
             100 * (ms[1] / ms[0] - 1));
  fmt::print("and each enlarged to 1080p, on one core: {:.3f} ms, {:+.1f}%\n", ms[2],
             100 * (ms[2] / ms[0] - 1));
}

}  // namespace
}  // namespace saccade

int main(int count, char** words) try {
  if (count < 3) throw saccade::InputError("usage: masks_benchmark MODEL PICTURES [BATCH]");
  saccade::ModelOptions options;
  options.model = words[1];
  options.batch = count > 3 ? std::stoi(words[3]) : 1;
  saccade::compare(options, words[2]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
