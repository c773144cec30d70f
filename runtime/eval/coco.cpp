// COCO's JSON is read as a stream of events: most of a large file is masks, which are seldom wanted.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "base/files.h"
#include "runtime/engine/run_lengths.h"
#include "runtime/eval/formats.h"
#include "runtime/formats/common/model_files.h"

namespace saccade::eval {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kMaxCocoBytes = std::int64_t{1} << 29;
constexpr int kMaxDepth = 64;

/// Ids are usually whole numbers, but some tools write strings.
using Id = std::pair<double, std::string>;

Id id_from(const std::string& text) {
  const std::optional<double> number = parse_number(text);
  // Past 2^53 a double is not enough to tell two apart.
  return {number.value_or(0), number && std::abs(*number) < 9e15 ? "" : text};
}

/// One entry of "images", "annotations" or "categories", with its scalars as text.
struct Record {
  std::string place;
  std::map<std::string, std::string> fields;
  std::vector<double> box;
  std::optional<TrueShape> shape;  ///< Where shapes are wanted.

  [[noreturn]] void fail(const std::string& cause) const { throw InputError(place + " " + cause); }
  const std::string& text(const char* key) const {
    const auto found = fields.find(key);
    if (found == fields.end()) fail(fmt::format("has no \"{}\"", key));
    return found->second;
  }
  double number_or_zero(const char* key) const {
    return fields.count(key) == 0 ? 0 : parse_number(text(key)).value_or(0);
  }
};

class Collector {
 public:
  Collector(std::string path, std::string folder) : path_(std::move(path)), folder_(std::move(folder)) {}

  void add(const std::string& section, const Record& record) {
    if (section == "annotations") return add_box(record);
    const Id id = id_from(record.text("id"));
    const bool is_new = section == "images" ? images_.emplace(id, image_of(record)).second
                                            : categories_.emplace(id, record.text("name")).second;
    if (section == "categories" && record.fields.count("supercategory") != 0)
      parents_.insert(record.text("supercategory"));
    if (!is_new) record.fail("repeats the id " + record.text("id"));
  }

  Annotations finish() {
    if (images_.empty() || categories_.empty())
      throw InputError(path_ + " is not COCO annotations: it lacks \"images\" or \"categories\"");
    Annotations annotations;
    annotations.identity = Annotations::Identity::ordered_names;
    std::map<Id, int> indices;
    for (const auto& [id, name] : categories_) {
      indices[id] = static_cast<int>(annotations.categories.size());
      annotations.categories.push_back(name);
    }
    annotations.starts_with_parent =
        parents_.count(annotations.categories[0]) != 0;  // as in Roboflow's exports
    for (std::size_t i = 0; i < boxes_.size(); ++i) {
      auto& [image, category, object] = boxes_[i];
      if (images_.count(image) == 0 || indices.count(category) == 0)
        throw InputError(fmt::format("{}: annotations[{}] has {} that the file does not list", path_, i,
                                     images_.count(image) == 0 ? "an image_id" : "a category_id"));
      object.class_id = indices[category];
      if (object.class_id == 0) annotations.starts_with_parent = false;
      images_[image].objects.push_back(object);
    }
    for (auto& entry : images_) annotations.images.push_back(std::move(entry.second));
    return annotations;
  }

 private:
  void add_box(const Record& record) {
    const std::vector<double>& box = record.box;
    if (box.size() != 4 || !(box[2] >= 0 && box[3] >= 0))
      record.fail("needs a \"bbox\" of four numbers: x, y, and a width and height of 0 or more");
    boxes_.emplace_back(id_from(record.text("image_id")), id_from(record.text("category_id")),
                        GroundTruth{0, box[0], box[1], box[0] + box[2], box[1] + box[3],
                                    record.number_or_zero("iscrowd") != 0, shape_of(record)});
  }

  static std::shared_ptr<const TrueShape> shape_of(const Record& record) {
    if (!record.shape) return nullptr;
    TrueShape shape = *record.shape;
    if (shape.keypoints.size() % 3 != 0) record.fail("needs three numbers for each of its \"keypoints\"");
    const auto has_no_area = [](const std::vector<double>& polygon) { return polygon.size() < 6; };
    shape.polygons.erase(std::remove_if(shape.polygons.begin(), shape.polygons.end(), has_no_area),
                         shape.polygons.end());
    if (record.fields.count("area") != 0) shape.area = std::max(record.number_or_zero("area"), 0.0);
    return std::make_shared<const TrueShape>(std::move(shape));
  }

  /// Labelling tools often write the folders of the machine that they ran on.
  AnnotatedImage image_of(const Record& record) const {
    std::string name = record.text("file_name");
    std::replace(name.begin(), name.end(), '\\', '/');
    std::filesystem::path path = folder_ / std::filesystem::path(name).relative_path();
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) path = folder_ / path.filename();
    const auto side = [&](const char* key) {
      return static_cast<int>(std::clamp(record.number_or_zero(key), 0.0, 1e9));
    };
    return {path.string(), {}, side("width"), side("height")};
  }

  std::string path_;
  std::filesystem::path folder_;
  std::map<Id, AnnotatedImage> images_;
  std::map<Id, std::string> categories_;
  std::set<std::string> parents_;
  std::vector<std::tuple<Id, Id, GroundTruth>> boxes_;
};

/// Depth 1 is inside the file's object, 2 inside a section's list, 3 inside a record, and 4 inside its box,
/// keypoints or segmentation. At 5 is a polygon, or the runs of a segmentation that is an object.
class Reader final : public nlohmann::json_sax<Json> {
 public:
  Reader(const std::string& path, Collector& collector, bool with_shapes)
      : path_(path), collector_(collector), with_shapes_(with_shapes) {}

  bool null() override { return true; }
  bool boolean(bool value) override { return scalar(value ? "1" : "0"); }
  bool number_integer(number_integer_t value) override { return whole_number(value); }
  bool number_unsigned(number_unsigned_t value) override { return whole_number(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    add_number(value);
    return depth_ != 3 || scalar(fmt::format("{}", value));
  }
  bool string(string_t& value) override {
    if (const auto number = in_box() ? parse_number(value) : std::nullopt) record_.box.push_back(*number);
    if (in_segmentation(4) && inner_key_ == "counts") {
      std::optional<std::vector<std::int64_t>> runs = engine::expand_runs(value);
      if (!runs) record_.fail("has \"counts\" that are not COCO's compressed runs");
      record_.shape->runs = *std::move(runs);
    }
    return scalar(value);
  }
  bool binary(binary_t& /*value*/) override { return true; }

  bool key(string_t& name) override {
    if (depth_ == 1) {
      section_ = name == "images" || name == "annotations" || name == "categories" ? name : "";
      index_ = 0;
    }
    if (depth_ == 3) key_ = name;
    if (depth_ <= 4) inner_key_ = depth_ == 4 ? name : "";
    return true;
  }
  bool start_object(std::size_t size) override {
    if (depth_ == 2) record_ = {fmt::format("{}: {}[{}]", path_, section_, index_++), {}, {}};
    if (depth_ == 2 && with_shapes_ && section_ == "annotations") record_.shape.emplace();
    return start_array(size);
  }
  bool end_object() override {
    if (depth_ == 3 && !section_.empty()) collector_.add(section_, record_);
    return end_array();
  }
  bool start_array(std::size_t /*size*/) override {
    if (++depth_ > kMaxDepth) throw InputError(fmt::format("{} nests more than {} deep", path_, kMaxDepth));
    if (in_segmentation(5) && inner_key_.empty()) record_.shape->polygons.emplace_back();
    return true;
  }
  bool end_array() override {
    --depth_;
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string cause = error.what();  // "[json.exception.parse_error.101] parse error at line ..."
    throw InputError(fmt::format("{} is not JSON: {}", path_, cause.substr(cause.find("] ") + 2, 200)));
  }

 private:
  bool in_box() const { return depth_ == 4 && key_ == "bbox" && record_.box.size() <= 4; }

  bool in_segmentation(int depth) const { return depth_ == depth && record_.shape && key_ == "segmentation"; }

  void add_number(double number) {
    constexpr double kLongestRun = 1e15;
    if (in_box()) record_.box.push_back(number);
    if (depth_ == 4 && record_.shape && key_ == "keypoints") record_.shape->keypoints.push_back(number);
    if (!in_segmentation(5)) return;
    if (inner_key_ == "counts")
      record_.shape->runs.push_back(static_cast<std::int64_t>(std::clamp(number, -1.0, kLongestRun)));
    else if (inner_key_.empty() && !record_.shape->polygons.empty())
      record_.shape->polygons.back().push_back(number);
  }

  template <class Integer>
  bool whole_number(Integer value) {
    add_number(static_cast<double>(value));
    return depth_ != 3 || scalar(std::to_string(value));
  }
  bool scalar(const std::string& text) {
    static const std::set<std::string> kRead{
        "id",       "name",        "file_name", "width",         "height",
        "image_id", "category_id", "iscrowd",   "supercategory", "area"};
    if (depth_ == 3 && kRead.count(key_) != 0) record_.fields[key_] = text;
    return true;
  }

  const std::string& path_;
  Collector& collector_;
  bool with_shapes_;
  int depth_ = 0;
  std::size_t index_ = 0;
  std::string section_, key_, inner_key_;
  Record record_;
};

}  // namespace

Annotations read_coco(const std::string& path, const std::string& images, bool with_shapes) {
  Collector collector(path, images);
  Reader reader(path, collector, with_shapes);
  formats::check_download(path);
  constexpr bool kStrict = true, kIgnoreComments = true;
  Json::sax_parse(read_text(path, kMaxCocoBytes), &reader, Json::input_format_t::json, kStrict,
                  kIgnoreComments);
  return collector.finish();
}

}  // namespace saccade::eval
