// saccade eval: a detector's average precision on annotated images.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/support/layout_arguments.h"
#include "cli/support/model_arguments.h"
#include "cli/support/progress.h"
#include "cli/support/table.h"
#include "runtime/engine/engine.h"
#include "runtime/eval/evaluate.h"
#include "runtime/load/model_options.h"

namespace saccade::cli::eval_command {
namespace {

struct Arguments : ModelArguments {
  std::string annotations, images;
  LayoutArguments layout;
  bool json = false;
};

/// The flags beat what the measure asks for, and that beats a card.
Model load_for_evaluation(const ModelOptions& options) {
  Model model = load::load_to_run(options, {});
  plan::require_head(model);
  eval::keep_for_evaluation(model);
  load::apply_selection(model, options);
  return model;
}

std::vector<int> categories_of(const Model& model, eval::Annotations& annotations) {
  std::vector<int> categories = eval::match_categories(annotations, model.labels, model.head->background);
  const std::vector<int>& wanted = model.classes;
  for (int id = 0; id < static_cast<int>(categories.size()); ++id) {
    int& category = categories[id];
    if (category >= static_cast<int>(annotations.categories.size()) ||
        (!wanted.empty() && std::find(wanted.begin(), wanted.end(), id) == wanted.end()))
      category = -1;
    if (category >= 0 && annotations.identity == eval::Annotations::Identity::order)
      annotations.categories[category] = model.labels[id];
  }
  return categories;
}

void print(const eval::Evaluation& evaluation, const std::vector<std::string>& names, bool as_json) {
  const eval::Accuracy& accuracy = evaluation.accuracy;
  const auto points = [](double value) { return std::round(100 * value) / 100; };
  nlohmann::ordered_json json{{"ap", points(accuracy.ap)},
                              {"ap50", points(accuracy.ap50)},
                              {"images", evaluation.images},
                              {"per_class", nlohmann::ordered_json::object()}};
  std::vector<Row> rows{{"class", "AP"}};
  for (const auto& [category, ap] : accuracy.per_class) {
    json["per_class"][names[category]] = points(ap);
    rows.push_back({names[category], fmt::format("{:.1f}", ap)});
  }
  if (evaluation.masks) json["mask_ap"] = points(evaluation.masks->ap);
  if (evaluation.keypoints) json["keypoint_ap"] = points(evaluation.keypoints->ap);
  if (as_json) return print_json(json);
  print_table(rows, "<>");
  fmt::print("\nAP {:.1f}, AP50 {:.1f}, on {} images\n", accuracy.ap, accuracy.ap50, evaluation.images);
  if (const auto& masks = evaluation.masks)
    fmt::print("Mask AP {:.1f}, AP50 {:.1f}\n", masks->ap, masks->ap50);
  if (const auto& poses = evaluation.keypoints)
    fmt::print("Keypoint AP {:.1f}, AP50 {:.1f}\n", poses->ap, poses->ap50);
}

int eval(const Arguments& arguments) {
  const tiling::Layout layout = arguments.layout.parse();
  Model model = load_for_evaluation(arguments.model);
  eval::Annotations annotations = eval::read_annotations(arguments.annotations, arguments.images,
                                                         model.head->levels[0].extras.has_value());
  const std::vector<int> categories = categories_of(model, annotations);
  engine::Target target = arguments.choose_target(model);
  engine::Options options;
  options.warn_of_truncation = false;  // The measure is of each image's best 100.
  engine::Engine detector(std::move(model), std::move(target), options);

  Progress progress;
  const eval::Evaluation evaluation = eval::evaluate(
      detector, annotations, categories,
      [&](const std::string& what, auto done, auto total) { progress.update(what, done, total); }, layout);
  progress.clear();
  if (evaluation.images == 0)
    throw InputError(fmt::format("none of the images of {} could be read from {}", arguments.annotations,
                                 arguments.images));
  if (evaluation.accuracy.per_class.empty())
    throw InputError(
        fmt::format("{} has no boxes of the model's classes in these images", arguments.annotations));
  if (const std::int64_t capped = detector.counts().capped; capped > 1)
    log::warn("{} images had more candidates than NMS takes", capped);
  print(evaluation, annotations.categories, arguments.json);
  if (evaluation.unreadable == 0) return 0;
  log::error("{} of {} images could not be read, and are left out of the score", evaluation.unreadable,
             annotations.images.size());
  return 2;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->add_to(command);
  command.option("--annotations", &arguments->annotations,
                 "COCO JSON, or a folder of YOLO .txt or VOC .xml files", Command::required);
  command.option("--images", &arguments->images, "The folder of the images", Command::required);
  arguments->layout.add_to(command);
  command.option("--json", &arguments->json, "Print JSON");
  command.run([arguments] { return eval(*arguments); });
}

const Registration registration(20, "eval", "Measure average precision on annotated images", define);

}  // namespace
}  // namespace saccade::cli::eval_command
