#include "pipelines/outputs/only.h"

#include <algorithm>

#include "runtime/engine/instances.h"

namespace saccade::outputs {
namespace {

template <class Item, class Predicate>
void keep_only(std::vector<Item>& items, Predicate is_wanted) {
  items.erase(std::remove_if(items.begin(), items.end(), [&](const Item& item) { return !is_wanted(item); }),
              items.end());
}

void keep_classes(FrameReport& frame, const std::vector<std::string>& classes) {
  const std::vector<std::size_t> kept = engine::positions_where(frame.result, [&](const Detection& found) {
    return rules::applies_to(classes, frame.result.label(found));
  });
  frame.result.keep(kept);
  engine::keep_entries(frame.track_ids, kept);
}

}  // namespace

std::shared_ptr<const Message> selected(const rules::Selection& only,
                                        std::shared_ptr<const Message> message) {
  if (const auto* numbered = std::get_if<NumberedEvent>(message.get()))
    return only.admits(numbered->event) ? message : nullptr;
  if (!rules::applies_to(only.cameras, camera_of(*message))) return nullptr;
  const bool for_events = !only.types.empty() || !only.names.empty();
  if (!for_events && only.classes.empty()) return message;

  FrameReport frame = std::get<FrameReport>(*message);
  keep_only(frame.events, [&](const NumberedEvent& numbered) { return only.admits(numbered.event); });
  if (for_events && frame.events.empty()) return nullptr;
  keep_classes(frame, only.classes);
  return std::make_shared<const Message>(std::move(frame));
}

std::vector<stages::CameraView> selected(const rules::Selection& only,
                                         std::vector<stages::CameraView> cameras) {
  keep_only(cameras, [&](const auto& camera) { return rules::applies_to(only.cameras, camera.name); });
  const auto is_named = [&](const auto& rule) { return rules::applies_to(only.names, rule.name); };
  for (stages::CameraView& camera : cameras) {
    keep_only(camera.zones, is_named);
    keep_only(camera.lines, is_named);
  }
  return cameras;
}

}  // namespace saccade::outputs
