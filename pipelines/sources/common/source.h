// One opening of a camera or of files: frames until it ends or fails.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "pipelines/core/packet.h"
#include "pipelines/sources/common/routes.h"
#include "pipelines/sources/common/settings.h"
#include "saccade/error.h"
#include "saccade/frame.h"

namespace saccade::sources {

using SteadyClock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// Decoders and drivers with a fixed pool are asked for this many buffers to lend out.
constexpr int kFramesLent = 12;
/// How long `Source::read` waits, and so how soon a stop is noticed.
constexpr std::chrono::milliseconds kReadTimeout(50);

/// A camera's clock, which runs on across reconnects and is shared by its streams.
class Timeline {
 public:
  /// The reading at `when`. The first call makes it zero.
  double at(SteadyClock::time_point when) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!epoch_) epoch_ = when;
    return Milliseconds(when - *epoch_).count();
  }

 private:
  std::mutex mutex_;
  std::optional<SteadyClock::time_point> epoch_;
};

struct SourceOptions {
  int gpu = -1;  ///< The GPU that will read the frames; -1 for host memory.
  /// When false, an encoded stream gives only packets, and an empty frame for each.
  bool decode = true;
  std::function<void(const Packet&)> on_packet;
  std::shared_ptr<Timeline> timeline;  ///< Without one, times start at zero.
  /// For the doctor: this route, whatever is known of it, with no falling back.
  std::optional<Route> only_route;
  /// It has been a live camera, so an answer that looks like a file does not make it one.
  bool known_live = false;
};

struct Capture {
  Frame frame;
  float pixel_aspect = 1;  ///< A stored pixel's width over its height.
  double pts_ms = 0;
  SteadyClock::time_point captured;  ///< For a file, when it was decoded.
  bool copied = false;               ///< It has crossed, or will cross, between host and GPU memory.
  int pool_size = 0;                 ///< How many buffers its source has, where that is fixed.

  /// As in FrameResult.
  std::string file;
  std::int64_t file_index = 0;
  double file_pts_ms = 0;
  bool still = false;
};

struct SourceInfo {
  /// It does not wait for its reader, and is opened again when it stops. A URL may prove to be a file.
  bool live = false;
  std::string decoder;
  std::string route;  ///< In words.

  double fps = 0;          ///< 0 when it is not known, like `total`.
  std::int64_t total = 0;  ///< Frames.
  std::int64_t packets = 0;
  /// Steps of a handshake, and pieces of data: what shows that it is getting on, before its first packet.
  std::int64_t signs_of_life = 0;
  Route route_taken = Route::software;
};

/// A camera has refused the user name or the password. Many lock an account after a few such tries.
class LoginRefused : public Error {
 public:
  using Error::Error;
};

class Source {
 public:
  virtual ~Source() = default;

  /// Empty at the end, or when nothing has come in `kReadTimeout`. Throws InputError for a bad file and Error
  /// for other failures. A list of files may be read on after that; anything else has then `ended`.
  virtual std::optional<Capture> read() = 0;
  virtual bool ended() const = 0;
  /// Goes back to the start of a video that has ended, if it can.
  virtual bool rewind() { return false; }
  /// Whole once there has been a frame.
  virtual const SourceInfo& info() const = 0;
};

/// It does not wait for a connection. Throws as `Source::read` does.
std::unique_ptr<Source> open_source(const CameraSettings& settings, const SourceOptions& options);

/// What `SourceInfo::live` will be, as far as can be told without opening it.
bool expect_live(const CameraSettings& settings);

/// `SourceInfo::route` for frames that arrive in ordinary memory.
const char* host_route(int gpu);

}  // namespace saccade::sources
