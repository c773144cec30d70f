// What an output's key `only` leaves of the messages and of the cameras' state.
#pragma once

#include <memory>
#include <vector>

#include "pipelines/outputs/message.h"
#include "pipelines/stages/rules/selection.h"
#include "pipelines/stages/view.h"

namespace saccade::outputs {

/// Null where nothing is left. A frame loses the events and detections that are not admitted; with `types` or
/// `names`, it is sent only for the sake of an event.
std::shared_ptr<const Message> selected(const rules::Selection& only, std::shared_ptr<const Message> message);

std::vector<stages::CameraView> selected(const rules::Selection& only,
                                         std::vector<stages::CameraView> cameras);

}  // namespace saccade::outputs
