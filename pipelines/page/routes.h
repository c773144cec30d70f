// The page, and the routes that show what the cameras see.
#pragma once

#include "pipelines/analysis/analysis.h"
#include "pipelines/history/history.h"
#include "pipelines/http/router.h"

namespace saccade::page {

/// `analysis` and `history` must outlive them. With `can_change`, there is an admin token.
http::Routes page_routes(const analysis::Analysis& analysis, const history::History& history,
                         bool can_change);

}  // namespace saccade::page
