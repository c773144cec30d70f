// Downloads a model of the catalogue.
#pragma once

#include <string>

#include "runtime/image/frame_source.h"
#include "runtime/load/catalogue.h"

namespace saccade::cli {

/// Fetches each file that `folder` lacks or holds damaged, and returns the path of the model's card. A file
/// is written only once its checksum is right, and the card last, so a failure leaves no model half there.
/// With a `mirror`, a file comes from MIRROR/ITS_NAME and not from its publisher.
std::string pull_model(const load::CatalogueEntry& entry, const std::string& folder,
                       const std::string& mirror, const ProgressCallback& progress);

}  // namespace saccade::cli
