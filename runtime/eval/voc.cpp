// PASCAL VOC's XML: a file for each image.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "base/files.h"
#include "base/log.h"
#include "runtime/eval/formats.h"

namespace saccade::eval {
namespace {

class VocFile {
 public:
  explicit VocFile(const std::string& path) : path_(path), text_(read_text(path)) {
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) fail(parsed.offset, fmt::format("it is not well-formed XML ({})", parsed.description()));
    if (!root()) fail(0, "there is no <annotation> element");
  }

  pugi::xml_node root() const { return document_.child("annotation"); }

  /// Empty where there is no such element. `path` is as "bndbox/xmin".
  static std::string text_at(pugi::xml_node node, const char* path) {
    return std::string(trimmed(node.first_element_by_path(path).text().get()));
  }

  int side(const char* path) const {
    return static_cast<int>(std::clamp(parse_number(text_at(root(), path)).value_or(0), 0.0, 1e9));
  }

  GroundTruth object_of(pugi::xml_node node, std::map<std::string, int>& categories) const {
    const auto field = [&](const char* path) {
      std::string text = text_at(node, path);
      if (text.empty()) fail(node.offset_debug(), fmt::format("an object has no {}", path));
      return text;
    };
    const auto coordinate = [&](const char* path) {
      const std::optional<double> number = parse_number(field(path));
      if (!number) fail(node.offset_debug(), fmt::format("an object's {} is not a number", path));
      return *number;
    };
    const std::string difficult = text_at(node, "difficult");
    const GroundTruth object{categories.emplace(field("name"), categories.size()).first->second,
                             coordinate("bndbox/xmin"),
                             coordinate("bndbox/ymin"),
                             coordinate("bndbox/xmax"),
                             coordinate("bndbox/ymax"),
                             difficult == "1" || difficult == "true" || difficult == "True"};
    if (object.x2 < object.x1 || object.y2 < object.y1)
      fail(node.offset_debug(), "an object's box ends before it begins");
    return object;
  }

 private:
  [[noreturn]] void fail(std::ptrdiff_t offset, const std::string& cause) const {
    const std::string_view before = std::string_view(text_).substr(0, offset);
    throw InputError(
        fmt::format("{}:{}: {}", path_, std::count(before.begin(), before.end(), '\n') + 1, cause));
  }

  std::string path_, text_;
  pugi::xml_document document_;
};

AnnotatedImage read_file_of(const LabelFile& file, std::map<std::string, int>& categories) {
  const VocFile xml(file.labels);
  AnnotatedImage image{file.image, {}, xml.side("size/width"), xml.side("size/height")};
  for (const pugi::xml_node object : xml.root().children("object"))
    image.objects.push_back(xml.object_of(object, categories));
  return image;
}

/// VOC numbers pixels from 1, and a box includes its last one. Many tools write plain coordinates instead,
/// which shows in a box that starts before 1.
bool counts_pixels_from_one(const std::vector<AnnotatedImage>& images) {
  for (const AnnotatedImage& image : images)
    for (const GroundTruth& object : image.objects)
      if (std::min(object.x1, object.y1) < 1) return false;
  return true;
}

}  // namespace

Annotations read_voc(const std::vector<LabelFile>& files) {
  Annotations annotations;
  std::map<std::string, int> categories;
  for (const LabelFile& file : files)
    if (!file.labels.empty()) annotations.images.push_back(read_file_of(file, categories));
  if (annotations.images.size() < files.size())
    log::warn("{} images have no .xml file, and are left out", files.size() - annotations.images.size());
  annotations.categories.resize(categories.size());
  for (const auto& [name, index] : categories) annotations.categories[index] = name;
  if (counts_pixels_from_one(annotations.images)) {
    for (AnnotatedImage& image : annotations.images) {
      for (GroundTruth& object : image.objects) {
        object.x1 -= 1;
        object.y1 -= 1;
      }
    }
  }
  return annotations;
}

}  // namespace saccade::eval
