// The messages of Frigate's ZMQ detector.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipelines/core/result.h"
#include "pipelines/serve/label_map.h"

namespace saccade::serve {

struct FrigateRequest {
  enum class Kind { handshake, upload, picture };

  Kind kind = Kind::picture;
  Frame picture;  ///< It owns its pixels.
};

/// `parts` are a header in JSON, and for a picture a tensor: NHWC or NCHW, of uint8, or of float32 from 0 to
/// 1 or from 0 to 255. Throws InputError.
FrigateRequest parse_frigate_request(const std::vector<std::string_view>& parts, bool bgr);

/// Twenty rows of six floats.
std::string frigate_rows(const FrameResult& result, const LabelMap& label_map);

/// The protocol has no errors. Frigate takes a reply of another size than the rows' as no detections, and
/// logs it.
std::string frigate_error(const std::string& cause);

}  // namespace saccade::serve
