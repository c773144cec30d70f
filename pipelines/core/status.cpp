#include "pipelines/core/status.h"

namespace saccade {

const char* to_string(CameraState state) {
  switch (state) {
    case CameraState::connecting: return "connecting";
    case CameraState::streaming: return "streaming";
    case CameraState::reconnecting: return "reconnecting";
    case CameraState::ended: return "ended";
    case CameraState::failed: break;
  }
  return "failed";
}

}  // namespace saccade
