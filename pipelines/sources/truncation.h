// Demuxers play a file that was cut short as far as it goes, and say nothing. Its container can tell.
#pragma once

#include <string>

namespace saccade::sources {

/// Throws InputError if an MP4, Matroska or AVI file is shorter than its own headers say.
void check_not_truncated(const std::string& path);

}  // namespace saccade::sources
