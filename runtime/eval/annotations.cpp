#include "runtime/eval/annotations.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/join.h"
#include "base/log.h"
#include "runtime/eval/formats.h"
#include "runtime/image/image.h"
#include "runtime/load/labels.h"

namespace saccade::eval {
namespace {

namespace fs = std::filesystem;

/// The folder's files with this extension, by stem.
std::map<std::string, std::string> files_in(const std::string& folder, const char* extension) {
  std::map<std::string, std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (extension_of(entry->path().string()) == extension)
      files[entry->path().stem().string()] = entry->path().string();
  if (error) throw InputError(fmt::format("cannot read {}: {}", folder, error.message()));
  return files;
}

/// Empty when no image has a file.
std::vector<LabelFile> pair_up(const std::vector<std::string>& images,
                               const std::map<std::string, std::string>& labels) {
  std::vector<LabelFile> files;
  bool any = false;
  for (const std::string& image : images) {
    const auto found = labels.find(fs::path(image).stem().string());
    files.push_back({image, found == labels.end() ? "" : found->second});
    any = any || found != labels.end();
  }
  return any ? files : std::vector<LabelFile>{};
}

Annotations read_folder(const std::string& folder, const std::string& image_folder) {
  const std::vector<std::string> images = list_images(image_folder);
  if (images.empty()) throw InputError(image_folder + " holds no pictures");
  if (const auto files = pair_up(images, files_in(folder, ".xml")); !files.empty()) return read_voc(files);
  if (const auto files = pair_up(images, files_in(folder, ".txt")); !files.empty())
    return read_yolo(files, folder);
  throw InputError(
      fmt::format("{} holds no .txt or .xml file that is named after an image in {}", folder, image_folder));
}

std::vector<int> match_by_name(const Annotations& annotations, const std::vector<std::string>& labels) {
  std::multimap<std::string, int> by_name;
  for (const std::string& category : annotations.categories)
    by_name.emplace(load::canonical_name(category), static_cast<int>(by_name.size()));
  std::vector<int> categories;
  for (const std::string& label : labels) {
    const auto [first, end] = by_name.equal_range(load::canonical_name(label));
    // An exported data set may begin with a parent category that has a real one's name and no boxes.
    categories.push_back(first == end ? -1 : std::prev(end)->second);
  }
  return categories;
}

std::vector<int> match_by_order(std::size_t classes, int background, int first_category) {
  std::vector<int> categories;
  for (int id = 0, next = first_category; id < static_cast<int>(classes); ++id)
    categories.push_back(id == background ? -1 : next++);
  return categories;
}

/// The names of the categories that have boxes and no class.
std::vector<std::string> unmatched(const Annotations& annotations, const std::vector<int>& categories) {
  std::vector<bool> wanting(annotations.categories.size());
  for (const AnnotatedImage& image : annotations.images)
    for (const GroundTruth& object : image.objects) wanting[object.class_id] = true;
  for (const int category : categories)
    if (category >= 0) wanting[category] = false;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < wanting.size(); ++i)
    if (wanting[i]) names.push_back(annotations.categories[i]);
  return names;
}

std::string some_of(const std::vector<std::string>& names) { return join_first(names, 5); }

}  // namespace

Annotations read_annotations(const std::string& path, const std::string& images, bool with_shapes) {
  std::error_code ignored;
  if (!fs::is_directory(images, ignored)) throw InputError(images + " is not a folder");
  Annotations annotations =
      fs::is_directory(path, ignored) ? read_folder(path, images) : read_coco(path, images, with_shapes);
  annotations.path = path;
  if (std::all_of(annotations.images.begin(), annotations.images.end(),
                  [](const AnnotatedImage& image) { return image.objects.empty(); }))
    throw InputError(path + " holds no boxes, so there is nothing to score");
  return annotations;
}

std::vector<int> match_categories(const Annotations& annotations, const std::vector<std::string>& labels,
                                  int background) {
  const std::size_t classes = labels.size() - (background >= 0 ? 1 : 0),
                    count = annotations.categories.size();
  // Some models are trained with a class for the parent too.
  const int skipped = annotations.starts_with_parent && count == classes + 1 ? 1 : 0;
  std::vector<int> by_order = match_by_order(labels.size(), background, skipped);
  if (annotations.identity == Annotations::Identity::order) {
    if (count > classes)
      throw InputError(fmt::format("{} has boxes of class {}, and the model has only {} classes",
                                   annotations.path, count - 1, classes));
    return by_order;
  }

  std::vector<int> by_name = match_by_name(annotations, labels);
  const std::vector<std::string> left = unmatched(annotations, by_name);
  if (left.empty()) return by_name;
  const bool names_allow_order =
      std::equal(by_name.begin(), by_name.end(), by_order.begin(),
                 [](int named, int ordered) { return named < 0 || named == ordered; });
  const bool has_order = annotations.identity == Annotations::Identity::ordered_names || count == 1;
  if (has_order && count == classes + skipped && names_allow_order) {
    log::info("matching classes to categories in order, since no class is named {}", some_of(left));
    return by_order;
  }
  if (*std::max_element(by_name.begin(), by_name.end()) < 0)
    throw InputError(
        fmt::format("the {} categories of {} ({}) match none of the model's {} classes ({}): name "
                    "its classes with --labels",
                    count, annotations.path, some_of(annotations.categories), classes, some_of(labels)));
  log::warn("the model has no class for these categories, so they are left out of the score: {}",
            some_of(left));
  return by_name;
}

}  // namespace saccade::eval
