// A source that tries the best route first, and falls back on plainer ones.
#include "base/log.h"
#include "pipelines/sources/gst/decode_pipeline.h"
#include "pipelines/sources/gst/entry.h"

namespace saccade::gst {
namespace {

class FallbackSource : public sources::Source {
 public:
  FallbackSource(const sources::CameraSettings& settings, const sources::SourceOptions& options)
      : settings_(settings),
        options_(options),
        attempt_{options.only_route ? *options.only_route : sources::first_route(options.gpu)},
        pipeline_(DecodePipeline::open(settings, options, attempt_)) {}
  FallbackSource(const FallbackSource&) = delete;
  FallbackSource& operator=(const FallbackSource&) = delete;
  ~FallbackSource() override { DecodePipeline::close(std::move(pipeline_)); }

  std::optional<sources::Capture> read() override {
    try {
      return pipeline_->read();
    } catch (const DecodePipeline::Retry& retry) {
      if (retry.attempt.route != attempt_.route)
        log::warn("{}: {}; {} instead", settings_.name, sources::redact(retry.cause, settings_),
                  retry.attempt.route == Route::copy ? "copying frames through host memory"
                                                     : "decoding in software");
      attempt_ = retry.attempt;
    }
    DecodePipeline::close(std::move(pipeline_));
    pipeline_ = DecodePipeline::open(settings_, options_, attempt_);
    return std::nullopt;
  }

  bool ended() const override { return !pipeline_ || pipeline_->ended(); }
  bool rewind() override { return pipeline_->rewind(); }
  const sources::SourceInfo& info() const override { return pipeline_->info(); }

 private:
  const sources::CameraSettings settings_;
  const sources::SourceOptions options_;
  DecodePipeline::Attempt attempt_;
  std::shared_ptr<DecodePipeline> pipeline_;
};

}  // namespace

std::unique_ptr<sources::Source> open_stream(const sources::CameraSettings& settings,
                                             const sources::SourceOptions& options) {
  return std::make_unique<FallbackSource>(settings, options);
}

}  // namespace saccade::gst
