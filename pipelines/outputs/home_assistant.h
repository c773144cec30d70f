// The retained messages by which Home Assistant discovers a service and follows its zones and lines.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipelines/stages/view.h"

namespace saccade::outputs {

/// By topic.
using Payloads = std::map<std::string, std::string>;

/// An event entity for each camera, a sensor for each zone and each direction of a line, and their states.
Payloads home_assistant_messages(const std::string& device, const std::string& prefix,
                                 const std::vector<stages::CameraView>& cameras);

/// The topics that a broker may be retaining for us, in a file, so that a later run can withdraw them.
class RetainedTopics {
 public:
  explicit RetainedTopics(std::string path) : path_(std::move(path)) {}

  /// Notes the topics of `wanted`, ahead of their being published, and returns the others.
  std::vector<std::string> obsolete(const Payloads& wanted);
  /// The others have been withdrawn.
  void keep_only(const Payloads& wanted);

 private:
  void save(std::set<std::string> topics);

  const std::string path_;
  std::optional<std::set<std::string>> topics_;  ///< Read when first needed.
};

}  // namespace saccade::outputs
