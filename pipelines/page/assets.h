// The page's own files, which are built into the program.
#pragma once

#include <optional>
#include <string>

#include "pipelines/http/message.h"

namespace saccade::page {

/// Empty when `path` is not one of them.
std::optional<http::HttpResponse> page_asset(const std::string& path);

}  // namespace saccade::page
