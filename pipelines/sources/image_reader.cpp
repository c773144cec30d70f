#include "pipelines/sources/image_reader.h"

#include <algorithm>

#include "runtime/image/image.h"

namespace saccade::sources {

ImageReader::ImageReader(std::vector<std::string> paths, std::size_t threads)
    : paths_(std::move(paths)), ahead_(threads) {
  for (std::size_t i = 0; i < std::min(threads, paths_.size()); ++i)
    threads_.emplace_back([this] { work(); });
}

ImageReader::~ImageReader() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

Frame ImageReader::next() {
  std::unique_lock<std::mutex> lock(mutex_);
  changed_.wait(lock, [&] { return !started_.empty(); });
  std::future<Frame> frame = std::move(started_.extract(read_++).mapped());
  lock.unlock();
  changed_.notify_all();
  return frame.get();
}

void ImageReader::work() {
  for (;;) {
    std::unique_lock<std::mutex> lock(mutex_);
    changed_.wait(lock, [&] { return closing_ || started_.size() < ahead_; });
    const std::size_t index = read_ + started_.size();
    if (closing_ || index == paths_.size()) return;
    std::packaged_task<Frame(const std::string&)> task(read_image);
    started_.emplace(index, task.get_future());
    lock.unlock();
    changed_.notify_all();
    task(paths_[index]);
  }
}

}  // namespace saccade::sources
