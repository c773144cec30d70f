// Local images, videos and folders of them, one after another.
#pragma once

#include "pipelines/sources/common/source.h"

namespace saccade::sources {

/// A folder's images and videos in order of name, or else `input` itself. Throws InputError when it is
/// missing, or is a folder with neither.
std::vector<std::string> files_of(const std::string& input);

void check_playlist(const CameraSettings& settings);
std::unique_ptr<Source> open_playlist(const CameraSettings& settings, const SourceOptions& options);

}  // namespace saccade::sources
