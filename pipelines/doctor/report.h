// The doctor's report, for people and for scripts. docs/doctor.md lists the JSON's fields.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipelines/doctor/self_test.h"
#include "pipelines/doctor/survey.h"

namespace saccade::doctor {

struct Report {
  std::string version;  ///< Of saccade.
  Survey survey;
  std::vector<Finding> findings;
  std::vector<Check> checks;  ///< Empty without a self-test.

  // For the maintainers' report alone, which always has versions.
  std::map<std::string, std::string> versions;
  std::vector<Check> routes, timings;
  bool complete = false;  ///< Otherwise the doctor is still at work, or has died of it.
};

/// Whether nothing is a problem and no check failed.
bool is_healthy(const Report& report);

std::string to_text(const Report& report);
/// On one line, without an `indent`.
std::string to_json(const Report& report, int indent = -1);

}  // namespace saccade::doctor
