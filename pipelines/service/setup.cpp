#include "pipelines/service/setup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "pipelines/config/parse.h"
#include "pipelines/config/reader/document.h"
#include "pipelines/core/stop.h"
#include "pipelines/service/disk_probe.h"
#include "pipelines/service/folder_checks.h"
#include "pipelines/service/second_models.h"
#include "pipelines/sources/inputs.h"
#include "runtime/engine/engine.h"
#include "runtime/load/open.h"
#include "runtime/load/option_table.h"
#include "runtime/tracking/tracker.h"

namespace saccade::service {
namespace {

namespace fs = std::filesystem;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool same_model(const config::ModelConfig& a, const config::ModelConfig& b) {
  return load::same_options(a.options, b.options) && a.calibration == b.calibration;
}

/// The files that are named, and those beside the model that an importer finds for itself.
std::vector<std::string> files_of(const config::ModelConfig& config, const Model& model) {
  std::vector<std::string> files = {config.options.model, model.path, model.options.weights,
                                    model.options.labels};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::path(model.path).parent_path(), ignored))
    if (contains({".weights", ".caffemodel", ".names", ".data", ".onnx_data"}, extension_of(entry.path())))
      files.push_back(entry.path());
  return files;
}

std::string stamp_of(const std::vector<std::string>& files) {
  std::string stamp;
  for (const std::string& file : files)
    if (struct stat s{}; stat(file.c_str(), &s) == 0)
      stamp += fmt::format("{} {} {}.{};", s.st_ino, s.st_size, s.st_ctim.tv_sec, s.st_ctim.tv_nsec);
  return stamp;
}

/// Which files a model has is known only once it is read, too late to stamp them beforehand. One that has
/// changed since the reading `began` may not be what was read, so then there is no stamp that a reload could
/// match. A clock that is behind costs only that extra load.
std::string stamp_as_of(const timespec& began, const std::vector<std::string>& files) {
  std::string stamp = stamp_of(files);
  for (const std::string& file : files)
    for (const int link : {0, AT_SYMLINK_NOFOLLOW})
      if (struct stat s{};
          fstatat(AT_FDCWD, file.c_str(), &s, link) == 0 &&
          std::pair(s.st_ctim.tv_sec, s.st_ctim.tv_nsec) >= std::pair(began.tv_sec, began.tv_nsec))
        return "changed";
  return stamp;
}

bool still_serves(const LoadedModel& model, const config::ModelConfig& config, int slots) {
  const bool batch_suits = !model.gpu || config.options.batch || slots <= model.slots;
  return same_model(model.config, config) && batch_suits && stamp_of(model.files) == model.stamp;
}

/// Throws InputError. Where only `classes` is at fault it returns the model without them, so that each wrong
/// name can be reported at its own place.
Model read_model(const ModelOptions& options, const load::OpenOptions& open) {
  try {
    return load::load_to_run(options, open);
  } catch (const InputError&) {
    if (options.classes.empty()) throw;
    ModelOptions unfiltered = options;
    unfiltered.classes.clear();
    Model model = load::load_to_run(unfiltered, open);
    for (const std::string& name : options.classes)
      if (!contains(model.labels, name)) return model;
    throw;
  }
}

void check_classes(const std::vector<std::string>& classes, const std::vector<std::string>& labels,
                   const std::string& key, Problems& problems) {
  for (std::size_t i = 0; i < classes.size(); ++i)
    if (!contains(labels, classes[i]))
      problems.add(
          // A filter's label is its key.
          key.find(".filters." + classes[i]) != std::string::npos ? key
                                                                  : fmt::format("{}.classes[{}]", key, i),
          fmt::format("the model has no label '{}'; {}", classes[i], suggestion(classes[i], labels)));
}

void open_model(LoadedModel& loaded, Purpose purpose, Problems& problems) {
  const config::ModelConfig& config = loaded.config;
  const std::string key = "models." + config.name;
  load::OpenOptions open;
  open.require_gpu = purpose == Purpose::run;
  open.frames_at_once = loaded.slots;
  open.or_classifier = true;
  open.has_watchdog = true;
  open.progress = [](const std::string&, std::int64_t, std::int64_t) {
    if (stop_requested()) throw Error("stopped while a model was being loaded");
  };
  timespec began{};
  clock_gettime(CLOCK_REALTIME_COARSE, &began);  // which dates files
  Model model = read_model(config.options, open);
  loaded.files = files_of(config, model);
  loaded.stamp = stamp_as_of(began, loaded.files);
  loaded.labels = model.labels;
  if (model.classes.empty()) check_classes(config.options.classes, model.labels, key, problems);
  if (problems.any_at(key)) return;

  for (const int id : model.classes) loaded.reported_labels.push_back(model.labels[id]);
  if (model.classes.empty()) loaded.reported_labels = model.labels;
  loaded.classifies = !model.head;
  loaded.score = model.score;
  model.score = std::min(model.score, tracking::kWeakScore);
  const auto calibration = config.calibration.empty() ? nullptr : sources::open_inputs(config.calibration);
  open.calibration = calibration.get();
  engine::Options options;
  options.trim_padding = true;
  loaded.detector = std::make_shared<engine::Engine>(load::open_engine(std::move(model), open, options));
  loaded.detector->warm_up();

  const hal::BackendChoice& choice = loaded.detector->backend().choice();
  loaded.backend = choice.kind;
  loaded.precision = loaded.detector->precision();
  if (choice.gpu) loaded.gpu = choice.gpu->index;
}

void check_class_lists(const config::CameraConfig& camera, const LoadedModel& model, Problems& problems) {
  for (const auto& [key, classes] : camera.class_lists) {
    check_classes(classes, model.labels, key, problems);
    const std::vector<std::string>& kept = model.config.options.classes;
    for (const std::string& name : classes)
      if (!kept.empty() && contains(model.labels, name) && !contains(kept, name))
        log::warn("{}: '{}' will never be seen, since it is not among the model's classes", printable(key),
                  name);
  }
}

/// A misspelt name would silence an output. But where cameras can be changed over HTTP, it may be one that is
/// yet to be added, or has been removed.
void check_selections(const Setup& setup, Problems& problems) {
  const config::Config& config = setup.config;
  std::vector<std::string> cameras, names, labels;
  for (const config::CameraConfig& camera : config.cameras) {
    cameras.push_back(camera.source.name);
    names.insert(names.end(), camera.rule_names.begin(), camera.rule_names.end());
  }
  for (const auto& model : setup.models)
    labels.insert(labels.end(), model.second.labels.begin(), model.second.labels.end());

  const auto check_names = [&](const std::string& key, const char* kind,
                               const std::vector<std::string>& given, const std::vector<std::string>& known) {
    for (const std::string& name : given) {
      if (contains(known, name)) continue;
      const std::string cause = fmt::format("no {} is named '{}'; {}", kind, name, suggestion(name, known));
      if (config.can_be_changed())
        log::warn("{}: {}", key, printable(cause));
      else
        problems.add(key, cause);
    }
  };
  const auto check = [&](const rules::Selection& only) {
    check_names(only.key + ".cameras", "camera", only.cameras, cameras);
    check_names(only.key + ".names", "zone or line", only.names, names);
    if (!problems.any_at("models")) check_classes(only.classes, labels, only.key, problems);
  };
  for (const outputs::OutputSettings& output : config.outputs) check(output.only);
  if (config.clips) check(config.clips->only);
}

std::string where_changes_are(const YamlNode& file, const std::string& config_path, Purpose purpose) {
  std::string folder = config::default_state_directory(config_path);
  std::error_code ignored;
  if (purpose == Purpose::check && fs::equivalent(config_path, kSystemConfig, ignored) &&
      !fs::exists(folder, ignored))
    folder = kSystemState;
  return config::state_directory_in(file, config_path).value_or(folder);
}

/// `check` may be run by someone who is not allowed to read them.
config::Changes stored_changes(const std::string& folder, Purpose purpose) {
  const std::string path = config::changes_path(folder);
  if (purpose == Purpose::run || access(path.c_str(), R_OK) == 0 || errno != EACCES)
    return config::read_changes(folder);
  log::warn("{} cannot be read, so any changes made over HTTP are not checked; use sudo", path);
  return {};
}

Setup set_up(config::Document document, Purpose purpose, const Setup* running, Problems& problems) {
  YamlNode merged = document.merged();
  config::check_keys(merged, problems);
  Setup setup{config::parse_config(merged, problems)};
  setup.document = std::make_shared<const config::Document>(std::move(document));
  const config::Config& config = setup.config;
  const config::Config* before = running != nullptr ? &running->config : nullptr;
  if (before != nullptr && config.state_directory != before->state_directory)
    problems.add("state_directory", "a change of this takes a restart");
  else if (purpose == Purpose::run)
    check_folders(config, before, Missing::leave, problems);
  check_inputs_are_safe(config, before, problems);

  for (const config::ModelConfig& model : config.models) {
    if (model.options.model.empty()) continue;
    const int slots = slots_wanted(config, model.name);
    LoadedModel& loaded = setup.models[model.name];
    if (running != nullptr && running->models.count(model.name) != 0 &&
        still_serves(running->models.at(model.name), model, slots)) {
      loaded = running->models.at(model.name);
      continue;
    }
    loaded.config = model;
    loaded.slots = std::max(slots, 1);
    try {
      open_model(loaded, purpose, problems);
    } catch (const InputError& error) {
      problems.add("models." + model.name + (loaded.files.empty() ? ".path" : ""), error.what());
    } catch (const Error& error) {
      problems.throw_if_any();
      throw Error(fmt::format("model {}: {}", model.name, error.what()));
    }
  }
  for (const config::CameraConfig& camera : config.cameras)
    if (const auto model = setup.models.find(camera.source.model);
        model != setup.models.end() && !model->second.labels.empty())
      check_class_lists(camera, model->second, problems);
  check_second_models(setup, problems);
  check_selections(setup, problems);
  if (const auto served = setup.models.find(config.serve ? config.serve->model : "");
      served != setup.models.end())
    setup.offer = serve::make_offer(*config.serve, served->second.labels, served->second.score, problems);
  problems.throw_if_any();
  if (purpose == Purpose::run)
    check_folders(config, before, Missing::make, problems);  // Only for a sound file.
  problems.throw_if_any();
  return setup;
}

}  // namespace

Setup load_setup(const std::string& config_path, Purpose purpose, const Setup* running) {
  Problems problems(config_path);
  const YamlNode file = config::read_document(problems);
  const std::string folder = where_changes_are(file, config_path, purpose);
  const std::optional<config::Changes> stored = ask_disk(config::changes_path(folder), health::kDiskPatience,
                                                         [=] { return stored_changes(folder, purpose); });
  if (!stored) throw Error(folder + ": the disk does not answer");
  const config::Changes& changes = *stored;
  try {
    return set_up({file, changes}, purpose, running, problems);
  } catch (const InputError& error) {
    if (changes.empty()) throw;
    throw InputError(
        fmt::format("{}\n{} holds changes that were made over HTTP; delete it to go without them",
                    error.what(), config::changes_path(folder)));
  }
}

Setup change_setup(const std::string& config_path, const Setup& running, config::Changes changes) {
  Problems problems(config_path);
  Setup setup = set_up({running.document->file, std::move(changes)}, Purpose::run, &running, problems);
  check_disk_answers(setup.config.state_directory, "the change cannot be saved");
  config::write_changes(setup.config.state_directory, setup.document->changes);
  return setup;
}

}  // namespace saccade::service
