// Whether two views touch the same memory.
#pragma once

#include "hal/program/program.h"

namespace saccade::hal::lower {

/// False only where two views share no byte. Slices of an image's channels interleave, but do not meet.
bool may_overlap(const View& a, const View& b);

/// Where `part` is some of the channels of the image `whole`, the first of them; otherwise -1.
std::int64_t first_channel_in(const View& whole, const View& part);

/// Whether any of `views` may overlap `view`.
bool touches(const Views& views, const View& view);

}  // namespace saccade::hal::lower
