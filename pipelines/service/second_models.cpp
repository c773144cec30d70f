#include "pipelines/service/second_models.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::service {
namespace {

/// The crops of one frame that are worth planning for.
constexpr int kUsualCrops = 8;

/// Null where there is none, or it could not be loaded, which has been reported.
const LoadedModel* loaded_model(const Setup& setup, const std::string& name) {
  const auto found = setup.models.find(name);
  return found != setup.models.end() && found->second.detector ? &found->second : nullptr;
}

void check_then(const Setup& setup, const config::CameraConfig& camera, Problems& problems) {
  std::vector<std::string> names;
  for (const config::ModelConfig& model : setup.config.models) names.push_back(model.name);
  const LoadedModel* first = loaded_model(setup, camera.source.model);
  for (const second::Settings& then : camera.second_models) {
    const std::string key = fmt::format("cameras.{}.then.{}", camera.source.name, then.name);
    const LoadedModel* model = loaded_model(setup, then.model);
    if (std::count(names.begin(), names.end(), then.model) == 0 && !problems.any_at(key))
      problems.add(key + ".model",
                   fmt::format("no model is named '{}'; {}", then.model, suggestion(then.model, names)));
    else if (first != nullptr && model != nullptr && first->gpu && first->gpu != model->gpu)
      problems.add(key + ".model",
                   fmt::format("'{}' must run on GPU {}, as '{}' does, since the frames are decoded there",
                               then.model, *first->gpu, camera.source.model));
  }
}

/// A name that would blur nothing is an error, not a warning: someone relies on it.
void check_blur(const config::CameraConfig& camera, const LoadedModel& model, Problems& problems) {
  std::vector<std::string> names = model.reported_labels;
  for (const second::Settings& then : camera.second_models) names.push_back(then.name);
  for (std::size_t i = 0; i < camera.blurred.size(); ++i)
    if (const std::string& name = camera.blurred[i]; std::count(names.begin(), names.end(), name) == 0)
      problems.add(fmt::format("cameras.{}.blur[{}]", camera.source.name, i),
                   fmt::format("'{}' is not a class that the model reports, nor a name in `then`; {}", name,
                               suggestion(name, names)));
}

}  // namespace

int slots_wanted(const config::Config& config, const std::string& model) {
  int slots = config.serve && config.serve->model == model ? serve::kPicturesAtOnce : 0;
  for (const config::CameraConfig& camera : config.cameras) {
    if (camera.source.model == model) slots += tiling::usual_regions(camera.scan.layout);
    for (const second::Settings& then : camera.second_models) slots += then.model == model ? kUsualCrops : 0;
  }
  return slots;
}

void check_second_models(const Setup& setup, Problems& problems) {
  const auto require_detector = [&](const std::string& name, const std::string& key) {
    const LoadedModel* model = loaded_model(setup, name);
    if (model != nullptr && model->classifies)
      problems.add(key, fmt::format("'{}' is a classifier, which can only be named in `then`", name));
    return model;
  };
  if (setup.config.serve) require_detector(setup.config.serve->model, "serve.model");
  for (const config::CameraConfig& camera : setup.config.cameras) {
    check_then(setup, camera, problems);
    if (const auto* model = require_detector(camera.source.model, "cameras." + camera.source.name + ".model"))
      check_blur(camera, *model, problems);
  }
}

}  // namespace saccade::service
