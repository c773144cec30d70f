#include "hal/frames/driver.h"

#include <map>
#include <mutex>

#include "base/log.h"
#include "hal/frames/import.h"
#include "saccade/error.h"

namespace saccade::hal::frames {

const Library& driver() {
  static const Library library("libcuda.so.1");
  return library;
}

void check(int status, const char* call) {
  if (status == 0) return;
  const char* words = nullptr;
  if (auto* describe = driver().find<int(int, const char**)>("cuGetErrorString")) describe(status, &words);
  throw Error(fmt::format("{} failed: {} ({})", call, words != nullptr ? words : "unknown error", status));
}

ContextScope::ContextScope(int gpu) { call("cuCtxPushCurrent_v2", primary_context(gpu)); }

ContextScope::~ContextScope() {
  void* popped = nullptr;
  if (auto* pop = driver().find<int(void**)>("cuCtxPopCurrent_v2")) pop(&popped);
}

Lease::~Lease() {
  for (; !undo_.empty(); undo_.pop_back()) {
    try {
      const ContextScope scope(gpu_);
      undo_.back()();
    } catch (const std::exception& error) {
      log::debug("releasing a frame: {}", error.what());
    }
  }
}

void* primary_context(int gpu) {
  static std::mutex mutex;
  static std::map<int, void*> contexts;
  const std::lock_guard<std::mutex> lock(mutex);
  void*& context = contexts[gpu];
  if (context == nullptr) {
    int device = 0;
    call("cuInit", 0U);
    call("cuDeviceGet", &device, gpu);
    call("cuDevicePrimaryCtxRetain", &context, device);
  }
  return context;
}

}  // namespace saccade::hal::frames
