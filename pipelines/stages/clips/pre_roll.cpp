#include "pipelines/stages/clips/pre_roll.h"

namespace saccade::clips {

void PreRoll::push(const Packet& packet) {
  if (packet.keyframe) keyframes_.push_back(end());
  packets_.push_back(packet);
  bytes_ += packet.size;
  if (keyframes_.empty()) clear();
  while (bytes_ > kMaxBytes || packets_.size() > kMaxPackets)
    drop_until(keyframes_.size() > 1 ? keyframes_[1] : end());
}

void PreRoll::forget_before(double pts_ms) { drop_until(keyframe_before(pts_ms)); }

void PreRoll::clear() { drop_until(end()); }

std::int64_t PreRoll::keyframe_before(double pts_ms) const {
  std::int64_t found = begin_;
  for (const std::int64_t number : keyframes_) {
    if ((*this)[number].pts_ms > pts_ms) break;
    found = number;
  }
  return found;
}

void PreRoll::drop_until(std::int64_t number) {
  for (; begin_ < number; ++begin_) {
    bytes_ -= packets_.front().size;
    packets_.pop_front();
  }
  while (!keyframes_.empty() && keyframes_.front() < number) keyframes_.pop_front();
}

}  // namespace saccade::clips
