#include "runtime/eval/yolo_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/formats/common/yaml_values.h"
#include "runtime/load/labels.h"

namespace saccade::eval {
namespace {

/// Ultralytics' description of a data set. Other YAML files, such as cards, may lie in the same folder.
std::optional<YoloLayout> read_data_yaml(const std::filesystem::path& path) {
  const bool is_named_so = path.stem() == "data" || path.stem() == "dataset";
  YamlNode root;
  try {
    const std::string text = read_text(path.string(), kMaxYamlBytes);
    root = in_file(path.string(), [&] { return formats::load_map(text); });
  } catch (const InputError&) {
    if (is_named_so) throw;
    return {};
  }
  const auto find = [&](const char* key) -> const YamlNode* {
    for (const YamlNode& child : root.children)
      if (child.name == key) return &child;
    return nullptr;
  };
  const YamlNode* names = find("names");
  if (names == nullptr || !(is_named_so || find("train") != nullptr || find("val") != nullptr)) return {};
  return YoloLayout{
      path.string(), in_file(path.string(), [&] { return formats::names_of(*names); }),
      find("kpt_shape") != nullptr ? YoloLayout::Extras::keypoints : YoloLayout::Extras::outlines};
}

std::optional<YoloLayout> read_description(const std::filesystem::path& path) {
  const std::string extension = extension_of(path.string());
  if (extension == ".yaml" || extension == ".yml") return read_data_yaml(path);
  // labelImg's and Label Studio's, CVAT's, and Roboflow's for Darknet.
  const std::string name = path.stem().string() + extension;
  if (name != "classes.txt" && name != "obj.names" && name != "_darknet.labels") return {};
  return YoloLayout{path.string(), load::read_labels(path.string())};
}

std::optional<YoloLayout> layout_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    files.push_back(entry->path());
  std::sort(files.begin(), files.end());

  std::optional<YoloLayout> found;
  for (const std::filesystem::path& file : files) {
    std::optional<YoloLayout> layout = read_description(file);
    if (!layout) continue;
    if (found && found->names != layout->names) {
      throw InputError(
          fmt::format("{} and {} name different classes: put the right names in a classes.txt that is alone "
                      "beside the labels",
                      found->path, layout->path));
    }
    if (!found || found->extras == YoloLayout::Extras::unknown) found = std::move(layout);
  }
  return found;
}

}  // namespace

YoloLayout find_yolo_layout(const std::string& folder) {
  std::error_code ignored;
  std::filesystem::path place = std::filesystem::absolute(folder, ignored).lexically_normal();
  if (!place.has_filename()) place = place.parent_path();
  // Roboflow has valid/labels, and Ultralytics labels/val.
  const bool is_split = place.filename() == "labels" || place.parent_path().filename() == "labels";
  for (int up = 0; up <= (is_split ? 2 : 1); ++up, place = place.parent_path())
    if (std::optional<YoloLayout> layout = layout_in(place)) return std::move(*layout);
  return {};
}

}  // namespace saccade::eval
