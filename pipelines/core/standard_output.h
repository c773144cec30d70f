// Keeps results apart from what libraries print. NVIDIA's camera and codec libraries write to descriptor 1.
#pragma once

#include <string_view>

namespace saccade {

/// From now on descriptor 1 leads to standard error, and only the functions below reach standard output. A
/// command that may open a video calls it before it starts any thread.
void reserve_standard_output();

/// The descriptor that leads to standard output.
int standard_output();

/// Writes and flushes. Returns false if the reader has gone, and throws Error for any other failure.
bool write_results(std::string_view text);

}  // namespace saccade
