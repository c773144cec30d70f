#include "pipelines/core/result.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/engine/run_lengths.h"

namespace saccade {
namespace {

/// The double nearest to a short decimal, so that it prints as one.
double rounded(double value, double steps) { return std::round(value * steps) / steps + 0.0; }

/// A whole number is written with no point.
nlohmann::ordered_json json_number(double value) {
  if (std::abs(value) < 1e15 && value == std::floor(value)) return static_cast<std::int64_t>(value);
  return value;
}

/// What the detection at that position carries, in a frame of this size.
void add_shapes(const Instances& found, std::size_t position, int width, int height,
                nlohmann::ordered_json& fields) {
  using Json = nlohmann::ordered_json;
  const auto place = [](float pixels) { return json_number(rounded(pixels, 100)); };
  if (!found.keypoints.empty())
    for (const Keypoint& point : found.keypoints[position])
      fields["keypoints"].push_back(
          Json::array({place(point.x), place(point.y), json_number(rounded(point.score, 10000))}));
  if (!found.corners.empty())
    for (const Corner& corner : found.corners[position])
      fields["corners"].push_back(Json::array({place(corner.x), place(corner.y)}));
  if (found.masks.empty()) return;
  const engine::MaskEdges edges = engine::edges_of(found.masks[position], height);
  fields["mask"] = {{"size", {height, width}},
                    {"counts", engine::compress_runs(edges, std::int64_t{width} * height)}};
}

nlohmann::ordered_json json_of(const Instances& instances, std::size_t position,
                               const std::vector<std::string>& labels, const FrameResult& frame) {
  using Json = nlohmann::ordered_json;
  const Detection& found = instances.detections[position];
  const RoundedDetection numbers(found);
  Json fields = Json::object();
  fields.get_ref<Json::object_t&>().reserve(5);  // or each growth copies all its members
  fields["class_id"] = found.class_id;
  fields["label"] = labels.at(found.class_id);
  fields["score"] = json_number(numbers.score);
  Json& box = fields["box"];
  for (const double side : numbers.box) box.push_back(json_number(side));
  add_shapes(instances, position, frame.width, frame.height, fields);
  return fields;
}

}  // namespace

RoundedDetection::RoundedDetection(const Detection& detection)
    : score(rounded(detection.score, 10000)),
      box{rounded(detection.x1, 100), rounded(detection.y1, 100), rounded(detection.x2, 100),
          rounded(detection.y2, 100)} {}

std::string json_text(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void add_fields(std::string_view source, const FrameResult& result,
                const std::vector<std::int64_t>& track_ids, nlohmann::ordered_json& object) {
  using Json = nlohmann::ordered_json;
  object["source"] = std::string(source);
  object["frame"] = result.index;
  object["pts_ms"] = json_number(rounded(result.pts_ms, 1000));
  object["width"] = result.width;
  object["height"] = result.height;
  Json& detections = object["detections"] = Json::array();
  for (std::size_t i = 0; i < result.detections.size(); ++i) {
    Json& fields = detections.emplace_back(json_of(result, i, *result.labels, result));
    if (i < track_ids.size()) fields["track_id"] = track_ids[i] > 0 ? Json(track_ids[i]) : Json();
    if (i >= result.details.size()) continue;
    add_fields(result.details[i].attributes, fields);
    for (const Parts& parts : result.details[i].parts) {
      Json& found = fields["parts"][parts.name] = Json::array();
      for (std::size_t part = 0; part < parts.detections.size(); ++part)
        found.push_back(json_of(parts, part, *parts.labels, result));
    }
  }
}

void add_fields(const std::vector<Attribute>& attributes, nlohmann::ordered_json& object) {
  for (const Attribute& attribute : attributes)
    object["attributes"][attribute.name] = {{"label", attribute.label},
                                            {"score", json_number(rounded(attribute.score, 10000))}};
}

std::size_t bytes_of(const std::vector<Details>& details) {
  std::size_t bytes = details.capacity() * sizeof(Details);
  for (const Details& each : details) {
    bytes += each.attributes.capacity() * sizeof(Attribute);
    for (const Parts& parts : each.parts) bytes += sizeof(Parts) + engine::bytes_of(parts);
  }
  return bytes;
}

std::string json_line(std::string_view source, const FrameResult& result) {
  nlohmann::ordered_json object;
  add_fields(source, result, {}, object);
  return json_text(object);
}

}  // namespace saccade
