// The page, and the routes that show what the cameras see.
#pragma once

#include "pipelines/analysis/analysis.h"
#include "pipelines/http/router.h"

namespace saccade::page {

/// `analysis` must outlive them.
http::Routes page_routes(const analysis::Analysis& analysis);

}  // namespace saccade::page
