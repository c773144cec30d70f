#include "runtime/load/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/files.h"
#include "base/join.h"
#include "base/log.h"
#include "base/utf8.h"
#include "runtime/formats/caffe/prototxt.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/formats/common/yaml_values.h"

namespace saccade::load {
namespace {

using Labels = std::vector<std::string>;

constexpr const char* kCoco =
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
    "surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
    "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,"
    "mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,"
    "teddy bear,hair drier,toothbrush";
constexpr const char* kVoc =
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,person,"
    "pottedplant,sheep,sofa,train,tvmonitor";

/// A comment is a # between blanks, and words after it. So "C#", "#2 pencil" and "#" are labels.
std::string_view without_comment(std::string_view line) {
  return line.substr(0, line.substr(0, 2) == "# " ? 0 : std::min(line.find(" # "), line.find("\t# ")));
}

/// Trimmed, and without comments and the blank ones.
Labels split(const std::string& text, char separator) {
  Labels items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, separator);) {
    if (items.size() > kMaxClasses) throw InputError(fmt::format("it has more than {} lines", kMaxClasses));
    const std::string_view kept = trimmed(without_comment(trimmed(item)));
    if (!kept.empty()) items.emplace_back(kept);
  }
  return items;
}

Labels read_list(const std::string& path) {
  const std::string text = read_text(path);
  return in_file(path, [&] { return split(text, '\n'); });
}

/// Darknet resolves `names=` from wherever it is run, which is usually the folder above the .data file.
std::string names_in_data(const std::string& path) {
  for (const std::string& line : read_list(path)) {
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos || trimmed(line.substr(0, equals)) != "names") continue;
    std::string name(trimmed(line.substr(equals + 1, line.find('#', equals) - equals - 1)));
    std::replace(name.begin(), name.end(), '\\', '/');
    const std::string base = name.substr(name.find_last_of('/') + 1);
    for (const std::string& place : {formats::beside(path, name), formats::beside(path, "../" + name),
                                     formats::beside(path, base), name}) {
      if (formats::file_exists(place)) return place;
    }
    throw InputError(fmt::format("{}: its names file, {}, is not there", path, name));
  }
  throw InputError(path + ": it has no names= line");
}

using NumberedNames = std::map<int, std::string>;
/// The ways that a file can be read, the likeliest first. A model's count of classes chooses among them.
using Readings = std::vector<Labels>;

/// With `first` as class 0. A number that is skipped is its own name.
Labels counted_from(int first, const NumberedNames& names) {
  Labels labels;
  for (const auto& [number, name] : names) {
    for (int skipped = first + static_cast<int>(labels.size()); skipped < number; ++skipped)
      labels.push_back(std::to_string(skipped));
    labels.push_back(name);
  }
  return labels;
}

/// TensorFlow's maps start at 1, whether or not the model has a class 0 for the background.
Readings parse_label_map(const std::string& text) {
  const caffe::Message map = caffe::parse_prototxt(text);
  NumberedNames names;
  for (const caffe::Message* item : map.all("item")) {
    const int id = item->integer("label", item->integer("id", -1));
    if (id < 0 || id >= kMaxClasses) {
      throw InputError(
          fmt::format("line {}: the item needs a label from 0 to {}", item->line, kMaxClasses - 1));
    }
    names[id] = item->text("display_name", item->text("name", std::to_string(id)));
  }
  if (names.count(0) != 0) return {counted_from(0, names)};
  return {counted_from(1, names), counted_from(0, names)};
}

bool is_label_map(const std::string& text) {
  const std::size_t brace = text.find('{');
  return brace != std::string::npos && text.rfind("item", brace) != std::string::npos &&
         text.find("name", brace) != std::string::npos;
}

/// "0 person", "1: bicycle" and so on, as TensorFlow Lite's lists are. Empty unless the numbers rise from 0
/// or 1.
NumberedNames numbered_names(const Labels& lines) {
  NumberedNames names;
  for (const std::string& line : lines) {
    const std::size_t end = line.find_first_not_of("0123456789"), name = line.find_first_not_of(" \t:", end);
    if (end == 0 || name == end || name == std::string::npos) return {};
    const double number = parse_number(line.substr(0, end)).value_or(kMaxClasses);
    const bool follows = names.empty() ? number <= 1 : number > names.rbegin()->first;
    if (!follows || number >= kMaxClasses) return {};
    names[static_cast<int>(number)] = line.substr(name);
  }
  return names;
}

/// The numbers may instead belong to the names, as in "1 km", "2 km", or in "1 euro", "2 euros", "5 euros".
Readings parse_list(const Labels& lines) {
  const NumberedNames names = numbered_names(lines);
  if (names.empty()) return {lines};
  const auto is_like_first = [&](const auto& entry) { return entry.second == names.begin()->second; };
  if (names.size() > 1 && std::all_of(names.begin(), names.end(), is_like_first)) return {lines};
  Labels labels = counted_from(names.begin()->first, names);
  if (labels.size() == lines.size()) return {labels};
  return {lines, labels};
}

Readings read_label_file(const std::string& path) {
  formats::check_download(path);
  if (extension_of(path) == ".yaml" || extension_of(path) == ".yml") return {formats::read_yaml_names(path)};
  const std::string text = read_text(path);
  return in_file(path,
                 [&] { return is_label_map(text) ? parse_label_map(text) : parse_list(split(text, '\n')); });
}

/// DETR and RF-DETR number their classes by COCO's category ids, of which eleven were never used.
constexpr int kCocoIds = 91;

Labels coco_by_id() {
  Labels labels = split(kCoco, ',');
  for (const int unused : {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
    labels.insert(labels.begin() + unused, std::to_string(unused));
  return labels;
}

bool fits(const Head& head, const Labels& labels) {
  const auto count = static_cast<int>(labels.size());
  return count == head.classes || (head.background >= 0 && count == head.classes - 1);
}

}  // namespace

std::string canonical_name(const std::string& name) {
  std::string plain;
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z')
      plain += static_cast<char>(c - 'A' + 'a');
    else if (c != ' ' && c != '_' && c != '-')
      plain += c;
  }
  static const std::map<std::string, std::string> kSynonyms{
      {"aeroplane", "airplane"}, {"motorbike", "motorcycle"}, {"sofa", "couch"}, {"tvmonitor", "tv"}};
  const auto synonym = kSynonyms.find(plain);
  return synonym == kSynonyms.end() ? plain : synonym->second;
}

bool is_built_in_labels(const std::string& source) { return source == "coco" || source == "voc"; }

Labels read_labels(const std::string& source, const Head* head) {
  if (source == "coco" && head != nullptr && head->classes == kCocoIds) return coco_by_id();
  if (is_built_in_labels(source)) return split(source == "coco" ? kCoco : kVoc, ',');
  const std::string path = extension_of(source) == ".data" ? names_in_data(source) : source;
  const Readings readings = read_label_file(path);
  const auto fitting = std::find_if(readings.begin(), readings.end(), [&](const Labels& reading) {
    return head == nullptr || fits(*head, reading);
  });
  Labels labels = fitting != readings.end() ? *fitting : readings.front();
  for (std::size_t id = 0; id < labels.size(); ++id) {
    if (!decode_utf8(labels[id]))  // Nothing says which of the older encodings it is in.
      throw InputError(
          fmt::format("{}: the label of class {} is not UTF-8: save the file as UTF-8", path, id));
  }
  return labels;
}

void set_labels(Model& model, Labels labels, const std::string& source) {
  const Head& head = *model.head;
  if (!fits(head, labels)) {
    throw InputError(fmt::format("{} has {} labels, but {} has {} classes", source, labels.size(), model.path,
                                 head.classes));
  }
  if (static_cast<int>(labels.size()) < head.classes)
    labels.insert(labels.begin() + head.background, "background");
  model.labels = std::move(labels);
}

void find_labels(Model& model, bool warn) {
  std::vector<std::string> candidates;
  for (const std::string& path : formats::siblings_of(model.path, ".names")) {
    try {
      if (fits(*model.head, read_labels(path, &*model.head))) candidates.push_back(path);
    } catch (const InputError& error) {
      if (warn) log::warn("passing over {}", error.what());
    }
  }
  if (candidates.size() == 1) {
    log::debug("labels from {}", candidates[0]);
    return set_labels(model, read_labels(candidates[0], &*model.head), candidates[0]);
  }
  model.labels.clear();
  for (int id = 0; id < model.head->classes; ++id) model.labels.push_back(std::to_string(id));
  if (!warn) return;
  const std::size_t objects = model.labels.size() - (model.head->background >= 0 ? 1 : 0);
  log::warn("{}: classes are shown as numbers, because {}. Name them with --labels FILE{}", model.path,
            candidates.empty() ? "it has no labels" : "several .names files beside it would fit",
            objects == 80 || objects == kCocoIds ? ", or --labels coco"
            : objects == 20                      ? ", or --labels voc"
                                                 : "");
}

std::vector<int> class_ids(const Model& model, const std::vector<std::string>& classes) {
  const auto count = static_cast<int>(model.labels.size());
  std::vector<int> ids;
  for (const std::string& given : classes) {
    const std::string_view name = trimmed(given);
    const std::size_t before = ids.size();
    for (int id = 0; id < count; ++id) {
      if (trimmed(model.labels[id]) == name) ids.push_back(id);
    }
    for (int id = 0; id < count && ids.size() == before; ++id) {
      if (std::to_string(id) == name) ids.push_back(id);
    }
    if (ids.size() > before) continue;
    constexpr std::size_t kShown = 100;
    throw InputError(fmt::format("{} has no class '{}'. Its classes are: {}", model.path, name,
                                 join_first(model.labels, kShown)));
  }
  return ids;
}

}  // namespace saccade::load
