#include "pipelines/stages/preview/preview.h"

#include <nlohmann/json.hpp>

#include "pipelines/core/thumbnail.h"
#include "runtime/image/image.h"

namespace saccade::preview {
namespace {

constexpr int kSide = 960;
constexpr int kQuality = 75;
constexpr std::chrono::milliseconds kShortestInterval{80};
constexpr std::chrono::milliseconds kWait{500};
constexpr std::chrono::seconds kStale{2};

}  // namespace

struct Preview::Picture {
  std::int64_t number = 0;
  Frame rgb;
  std::string body;
  std::once_flag encoded;
};

void Preview::offer(const FrameResult& frame, const std::vector<std::int64_t>& track_ids) {
  if (!wanted_) return;
  std::unique_lock lock(mutex_);
  if (Clock::now() - taken_ < kShortestInterval) return;
  lock.unlock();
  const auto picture = std::make_shared<Picture>();
  picture->number = ++made_;
  picture->rgb = thumbnail(frame, kSide);
  nlohmann::ordered_json line{{"preview", picture->number}};
  add_fields(frame.camera, frame, track_ids, line);
  picture->body = json_text(line) + "\n";
  lock.lock();
  wanted_ = false;
  latest_ = picture;
  taken_ = Clock::now();
  ready_.notify_all();
}

std::string Preview::next(std::int64_t seen) {
  const auto has_news = [&] { return latest_ && latest_->number != seen; };
  std::unique_lock lock(mutex_);
  if (!has_news()) wanted_ = true;
  if (!ready_.wait_for(lock, kWait, has_news)) return {};
  const std::shared_ptr<Picture> picture = latest_;
  lock.unlock();
  // On the viewer's thread, so that the detector's does not pay for it.
  std::call_once(picture->encoded, [&] { picture->body += encode_jpeg(picture->rgb, kQuality); });
  return picture->body;
}

void Preview::tidy() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() - taken_ > kStale) latest_.reset();
}

}  // namespace saccade::preview
