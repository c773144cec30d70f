// A camera's video before it is decoded, for clips.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace saccade {

/// One encoded picture. Packets come in decoding order, and may be kept for any time.
struct Packet {
  const std::uint8_t* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<const void> owner;  ///< Keeps `data` alive.
  /// GStreamer caps, codec data included, for an appsrc. Put the codec's parser between that and a muxer. The
  /// pointer changes when the caps do and at each reconnect: start a new clip then.
  std::shared_ptr<const std::string> caps;
  double pts_ms = 0;  ///< On the clock of `FrameResult::pts_ms`.
  double dts_ms = 0;  ///< `pts_ms` where the stream has none. It may be below zero at the start.
  bool keyframe = false;
};

}  // namespace saccade
