// One thing that the doctor has tried.
#pragma once

#include <string>

#include "saccade/error.h"

namespace saccade::doctor {

struct Check {
  enum class Result { passed, failed, skipped };
  std::string name;
  Result result = Result::skipped;
  std::string detail;
  std::string figures;  ///< Of a timing: the JSON that `saccade bench` gave.
};

inline const char* word_for(Check::Result result) {
  return result == Check::Result::passed ? "passed" : result == Check::Result::failed ? "failed" : "skipped";
}

/// Names the check that `action` returns. One that throws has failed, and the rest go on.
template <class Action>
Check attempt(const std::string& name, const Action& action) {
  try {
    Check check = action();
    check.name = name;
    return check;
  } catch (const Error& error) {
    return {name, Check::Result::failed, error.what()};
  }
}

}  // namespace saccade::doctor
