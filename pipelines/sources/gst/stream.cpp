// A source that tries the best route first, and falls back on plainer ones.
#include "base/log.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/gst/session.h"

namespace saccade::gst {
namespace {

Route first_route(const sources::SourceOptions& options) {
  const std::string forced = sources::forced_decoding();
  if (forced == "software") return Route::software;
  return options.gpu < 0 || forced == "copy" ? Route::copy : Route::in_place;
}

class Stream : public sources::Source {
 public:
  Stream(const sources::CameraSettings& settings, const sources::SourceOptions& options)
      : settings_(settings), options_(options) {
    session_.emplace(settings, options, first_route(options));
  }

  std::optional<sources::Capture> read() override {
    try {
      return session_->read();
    } catch (const Session::TryRoute& next) {
      log::warn("{}: {}; {} instead", settings_.name, sources::redact(next.cause, settings_),
                next.route == Route::copy ? "copying frames through host memory" : "decoding in software");
      session_.emplace(settings_, options_, next.route);
      return std::nullopt;
    }
  }

  bool ended() const override { return !session_ || session_->ended(); }
  bool rewind() override { return session_->rewind(); }
  const sources::SourceInfo& info() const override { return session_->info(); }

 private:
  const sources::CameraSettings settings_;
  const sources::SourceOptions options_;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<sources::Source> open_stream(const sources::CameraSettings& settings,
                                             const sources::SourceOptions& options) {
  return std::make_unique<Stream>(settings, options);
}

}  // namespace saccade::gst
