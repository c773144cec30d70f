// What clips need of GStreamer. A build without it can neither mux nor encode, and keeps snapshots only.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "pipelines/core/packet.h"
#include "saccade/frame.h"

namespace saccade::clips {

/// Writes packets, as they are, into a fragmented MP4 that can be played at any moment up to its last
/// fragment. It waits for the disk, and throws Error when that fails.
class Muxer {
 public:
  virtual ~Muxer() = default;
  virtual void write(const Packet& packet) = 0;
  virtual void finish() = 0;
};

bool can_mux(const std::string& caps);

/// `file` is empty, and `first` is the keyframe that will be written first.
std::unique_ptr<Muxer> open_muxer(Descriptor file, const Packet& first);

/// H.264 for a camera that has no packets of its own.
class Encoder {
 public:
  virtual ~Encoder() = default;
  /// False while it is behind, when a frame is better left out.
  virtual bool ready() = 0;
  /// Takes RGB frames in host memory, all of one size, and returns the packets that are ready. Throws Error
  /// when no encoder on this machine works.
  virtual std::vector<Packet> encode(const Frame& rgb, double pts_ms) = 0;
  virtual std::vector<Packet> finish() = 0;
};

std::unique_ptr<Encoder> open_encoder();

}  // namespace saccade::clips
