// What second models have found out about an object.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "saccade/detector.h"

namespace saccade {

/// A classifier's answer.
struct Attribute {
  std::string name;  ///< As in the camera's `then`.
  std::string label;
  float score = 0;
};

/// A detector's, in the frame's pixels.
struct Parts : Instances {
  std::string name;
  std::shared_ptr<const std::vector<std::string>> labels;
};

struct Details {
  std::vector<Attribute> attributes;
  std::vector<Parts> parts;
};

/// About how much memory they hold.
std::size_t bytes_of(const std::vector<Details>& details);

/// Adds "attributes", unless there are none.
void add_fields(const std::vector<Attribute>& attributes, nlohmann::ordered_json& object);

}  // namespace saccade
