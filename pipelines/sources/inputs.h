// INPUTs of the command line as a plain series of frames, for calibration.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/image/frame_source.h"

namespace saccade::sources {

/// The frames of each of `inputs` in turn, in host memory, to be kept for any time. A video gives at most
/// `limit` frames, spread over its length. A live input gives `limit`, four a second, or fewer if
/// `stop_requested()`. Throws InputError, here for an input that is missing and from `next` for a bad one.
std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& inputs, int limit = 128);

}  // namespace saccade::sources
