// Decodes a list of images on a few threads, ahead of whoever reads them.
#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "saccade/frame.h"

namespace saccade::sources {

class ImageReader {
 public:
  ImageReader(std::vector<std::string> paths, std::size_t threads);
  ImageReader(const ImageReader&) = delete;
  ImageReader& operator=(const ImageReader&) = delete;
  ~ImageReader();

  /// The next in the list, or its InputError. Call it once for each path.
  Frame next();

 private:
  void work();

  const std::vector<std::string> paths_;
  const std::size_t ahead_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::size_t, std::future<Frame>> started_;
  std::size_t read_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace saccade::sources
