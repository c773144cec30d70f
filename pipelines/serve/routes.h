// Detecting over HTTP: our own route, and DeepStack's.
#pragma once

#include "pipelines/http/router.h"
#include "pipelines/serve/offer.h"

namespace saccade::serve {

/// They are not found while nothing is served. DeepStack's takes the token as its `api_key` too.
http::Routes detection_routes(const Dispatcher& dispatcher);

}  // namespace saccade::serve
