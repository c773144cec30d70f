// JSON Lines, to a file that is rotated or to standard output.
#pragma once

#include <memory>

#include "pipelines/outputs/alarms.h"
#include "pipelines/outputs/output.h"

namespace saccade::outputs {

/// A file only ever gains whole lines, even when the disk fills in the middle of one. When the reader of
/// standard output goes away, the service is asked to stop.
std::unique_ptr<Sink> make_jsonl_sink(const OutputSettings& settings, Alarms& alarms);

}  // namespace saccade::outputs
