// The routes that ask the history.
#pragma once

#include "pipelines/history/history.h"
#include "pipelines/http/router.h"

namespace saccade::page {

/// `history` must outlive them.
http::Routes history_routes(const history::History& history);

}  // namespace saccade::page
