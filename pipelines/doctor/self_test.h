// Checks that can be made only on the machine itself: its kernels, and the way from its decoder to them.
#pragma once

#include <string>
#include <vector>

#include "pipelines/doctor/check.h"
#include "pipelines/doctor/survey.h"
#include "runtime/image/frame_source.h"

namespace saccade::doctor {

std::vector<Check> self_test(const Survey& survey, const ProgressCallback& progress);

}  // namespace saccade::doctor
