// The last few seconds of a camera's packets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "pipelines/core/packet.h"

namespace saccade::clips {

/// It always begins with a keyframe. Packets are numbered as they come, and keep their numbers.
class PreRoll {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{48} << 20;
  static constexpr std::size_t kMaxPackets = 16384;

  /// At a limit the oldest group of pictures goes, even if it is the only one.
  void push(const Packet& packet);
  /// Drops what is not needed to show the picture at `pts_ms` and later ones.
  void forget_before(double pts_ms);
  void clear();

  /// Where decoding must start to show the picture at `pts_ms`; `begin()` if that is already gone.
  std::int64_t keyframe_before(double pts_ms) const;

  std::int64_t begin() const { return begin_; }
  std::int64_t end() const { return begin_ + static_cast<std::int64_t>(packets_.size()); }
  const Packet& operator[](std::int64_t number) const { return packets_[number - begin_]; }
  std::size_t bytes() const { return bytes_; }

 private:
  void drop_until(std::int64_t number);

  std::deque<Packet> packets_;
  std::deque<std::int64_t> keyframes_;
  std::int64_t begin_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace saccade::clips
