// PASCAL VOC's XML. Only elements and their text matter, so this reads no more of XML than that.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/files.h"
#include "base/log.h"
#include "base/utf8.h"
#include "runtime/eval/formats.h"

namespace saccade::eval {
namespace {

constexpr std::size_t kMaxPath = 1024;  ///< Bytes in the names of the open elements.

/// Decodes character references. Python's ElementTree writes every letter beyond ASCII as one.
std::string unescaped(std::string_view raw) {
  static const std::map<std::string, char> kEntities{
      {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
  std::string text;
  for (std::size_t at = 0; at < raw.size(); ++at) {
    const std::size_t length = raw[at] == '&' ? raw.substr(at + 1, 10).find(';') : std::string::npos;
    const std::string name(length == std::string::npos ? "" : raw.substr(at + 1, length));
    if (kEntities.count(name) != 0) {
      text += kEntities.at(name);
    } else if (name.size() > 1 && name[0] == '#') {
      const bool hexadecimal = name[1] == 'x';
      append_utf8(text, static_cast<char32_t>(
                            std::strtoul(&name[hexadecimal ? 2 : 1], nullptr, hexadecimal ? 16 : 10)));
    } else {
      text += raw[at];
      continue;
    }
    at += length + 1;
  }
  return text;
}

class XmlReader {
 public:
  /// Called as each element closes, with its path, as "/annotation/object/name", and its trimmed text.
  using Visit = std::function<void(const std::string& path, const std::string& text)>;

  explicit XmlReader(const std::string& file) : file_(file), xml_(read_text(file)) {}

  void read(const Visit& visit) {
    while (xml_.find('<', at_) != std::string::npos) {
      text_ += unescaped(until("<"));
      if (skip("!--"))
        until("-->");
      else if (skip("![CDATA["))
        text_ += until("]]>");
      else if (skip("?") || skip("!"))
        until(">");
      else
        read_tag(visit);
    }
    if (!path_.empty()) fail("the file ends inside " + path_);
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const auto line = std::count(xml_.begin(), xml_.begin() + static_cast<std::ptrdiff_t>(at_), '\n') + 1;
    throw InputError(fmt::format("{}:{}: {}", file_, line, cause));
  }

 private:
  bool skip(std::string_view word) {
    if (xml_.compare(at_, word.size(), word) != 0) return false;
    at_ += word.size();
    return true;
  }

  std::string_view until(std::string_view end) {
    const std::size_t start = at_, found = xml_.find(end, at_);
    if (found == std::string::npos) fail(fmt::format("the file ends before \"{}\"", end));
    at_ = found + end.size();
    return std::string_view(xml_).substr(start, found - start);
  }

  void read_tag(const Visit& visit) {
    const bool closing = skip("/");
    const std::string_view tag = until(">");
    const std::string name(tag.substr(0, tag.find_first_of(" \t\n/")));
    if (!closing) {
      path_ += "/" + name;
      text_.clear();
      if (path_.size() > kMaxPath) fail("its elements nest too deep");
      if (tag.empty() || tag.back() != '/') return;
    }
    const std::size_t slash = path_.rfind('/');
    if (path_.empty() || path_.substr(slash + 1) != name)
      fail(fmt::format("</{}> closes nothing that is open", name.substr(0, 40)));
    visit(path_, std::string(trimmed(text_)));
    path_.erase(slash);
    text_.clear();
  }

  std::string file_, xml_, path_, text_;
  std::size_t at_ = 0;
};

AnnotatedImage read_file_of(const LabelFile& file, std::map<std::string, int>& categories) {
  XmlReader xml(file.labels);
  std::map<std::string, std::string> fields;  // of the object that is open
  for (const char* name : {"name", "difficult", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"})
    fields[std::string("/annotation/object/") + name];
  const auto field = [&](const std::string& name) {
    const std::string& text = fields["/annotation/object/" + name];
    if (text.empty()) xml.fail(fmt::format("an object has no {}", name));
    return text;
  };
  const auto coordinate = [&](const std::string& name) {
    const std::optional<double> number = parse_number(field("bndbox/" + name));
    if (!number) xml.fail(fmt::format("an object's {} is not a number", name));
    return *number;
  };
  const auto side = [](const std::string& text) {
    return static_cast<int>(std::clamp(parse_number(text).value_or(0), 0.0, 1e9));
  };

  AnnotatedImage image{file.image};
  bool is_annotation = false;
  xml.read([&](const std::string& path, const std::string& text) {
    if (const auto wanted = fields.find(path); wanted != fields.end()) wanted->second = text;
    if (path == "/annotation") is_annotation = true;
    if (path == "/annotation/size/width") image.width = side(text);
    if (path == "/annotation/size/height") image.height = side(text);
    if (path != "/annotation/object") return;
    const std::string difficult = fields["/annotation/object/difficult"];
    const GroundTruth object{categories.emplace(field("name"), categories.size()).first->second,
                             coordinate("xmin"),
                             coordinate("ymin"),
                             coordinate("xmax"),
                             coordinate("ymax"),
                             difficult == "1" || difficult == "true" || difficult == "True"};
    if (object.x2 < object.x1 || object.y2 < object.y1) xml.fail("an object's box ends before it begins");
    image.objects.push_back(object);
    for (auto& entry : fields) entry.second.clear();
  });
  if (!is_annotation) xml.fail("there is no <annotation> element");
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
