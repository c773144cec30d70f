#include "pipelines/serve/label_map.h"

#include "runtime/load/labels.h"

namespace saccade::serve {
namespace {

/// Frigate's default is all 91 of COCO's categories, of which the data set, and so most models, have 80.
std::vector<std::string> all_coco_categories() {
  const std::pair<int, const char*> unused[] = {
      {11, "street sign"}, {25, "hat"},  {28, "shoe"}, {29, "eye glasses"}, {44, "plate"},     {65, "mirror"},
      {67, "window"},      {68, "desk"}, {70, "door"}, {82, "blender"},     {90, "hair brush"}};
  std::vector<std::string> names = load::read_labels("coco");
  for (const auto& [index, name] : unused) names.insert(names.begin() + index, name);
  return names;
}

}  // namespace

LabelMap::LabelMap(const std::string& source)
    : names_(source.empty() ? all_coco_categories() : load::read_labels(source)) {
  for (std::size_t i = 0; i < names_.size(); ++i)
    indices_.emplace(load::canonical_name(names_[i]), static_cast<int>(i));
}

std::optional<int> LabelMap::index_of(const std::string& label) const {
  const std::string name = load::canonical_name(label);
  auto found = indices_.find(name);
  if (found == indices_.end() && name == "truck")
    found = indices_.find("car");  // As Frigate's own maps have it.
  return found != indices_.end() ? std::optional(found->second) : std::nullopt;
}

std::string LabelMap::name_of(const std::string& label) const {
  const auto found = indices_.find(load::canonical_name(label));
  return found != indices_.end() ? names_[found->second] : label;
}

}  // namespace saccade::serve
