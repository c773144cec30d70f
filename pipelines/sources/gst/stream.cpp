// A source that tries the best route first, and falls back on plainer ones.
#include "base/log.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/gst/session.h"

namespace saccade::gst {
namespace {

Route first_route(const SourceOptions& options) {
  const std::string forced = forced_decoding();
  if (forced == "software") return Route::software;
  return options.gpu < 0 || forced == "copy" ? Route::copy : Route::in_place;
}

class Stream : public Source {
 public:
  Stream(const CameraSettings& settings, const SourceOptions& options)
      : settings_(settings), options_(options) {
    session_.emplace(settings, options, first_route(options));
  }

  std::optional<Capture> read() override {
    try {
      return session_->read();
    } catch (const Session::TryRoute& next) {
      log::warn("{}: {}; {} instead", settings_.name, redact(next.cause, settings_),
                next.route == Route::copy ? "copying frames through host memory" : "decoding in software");
      session_.emplace(settings_, options_, next.route);
      return std::nullopt;
    }
  }

  bool ended() const override { return !session_ || session_->ended(); }
  bool rewind() override { return session_->rewind(); }
  const SourceInfo& info() const override { return session_->info(); }

 private:
  const CameraSettings settings_;
  const SourceOptions options_;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<Source> open_stream(const CameraSettings& settings, const SourceOptions& options) {
  return std::make_unique<Stream>(settings, options);
}

}  // namespace saccade::gst
