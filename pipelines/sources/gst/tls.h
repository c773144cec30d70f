// Which certificates a camera may show.
#pragma once

#include <string>

#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

/// Has rtspsrc or souphttpsrc trust the certificates in `ca_file`, unless that is empty, in place of the
/// system's. Throws InputError where it holds none.
void trust_certificates(GstElement* source, const std::string& ca_file);

}  // namespace saccade::gst
