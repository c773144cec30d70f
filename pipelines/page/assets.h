// The page's own files, which are built into the program.
#pragma once

#include "pipelines/http/router.h"

namespace saccade::page {

http::Routes asset_routes();

}  // namespace saccade::page
