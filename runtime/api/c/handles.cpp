#include "runtime/api/c/handles.h"

#include <cstring>
#include <unordered_map>

#include "saccade/log.h"
#include "saccade/options.h"

namespace saccade::c_api {
namespace {

constexpr std::size_t kMaxTextLength = 65536;
constexpr std::size_t kMaxOptions = 256;

struct Handles {
  std::mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<Object>> objects;
  /// Odd, so that it is the address of no structure, and large, so that it is no count or index.
  std::uintptr_t next = 0x5acc0001;
};

Handles& handles() {
  static auto* const instance = new Handles;  // never destroyed: other threads may call during exit
  return *instance;
}

/// Of a fixed size, so that keeping a message cannot fail.
thread_local char last_error[2048];

saccade_status keep(saccade_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace

void* add_handle(std::shared_ptr<Object> object) {
  const std::lock_guard<std::mutex> lock(handles().mutex);
  void* handle = reinterpret_cast<void*>(handles().next += 2);
  handles().objects.emplace(handle, std::move(object));
  return handle;
}

std::shared_ptr<Object> find_handle(const void* handle) {
  const std::lock_guard<std::mutex> lock(handles().mutex);
  const auto found = handles().objects.find(handle);
  return found != handles().objects.end() ? found->second : nullptr;
}

std::string text_of(const char* text, const char* name) {
  const std::size_t length = strnlen(&required(text, name), kMaxTextLength + 1);
  if (length > kMaxTextLength)
    throw InputError(fmt::format("'{}' has more than {} bytes", name, kMaxTextLength));
  return {text, length};
}

std::vector<std::pair<std::string, std::string>> pairs_of(const char* const* options) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (; options != nullptr && options[0] != nullptr; options += 2) {
    if (pairs.size() == kMaxOptions)
      throw InputError(fmt::format("there are more than {} options", kMaxOptions));
    std::string key = text_of(options[0], "key");
    if (options[1] == nullptr) throw InputError(fmt::format("the option '{:.80}' has no value", key));
    pairs.emplace_back(std::move(key), text_of(options[1], "value"));
  }
  return pairs;
}

ModelOptions model_options_of(const char* model, const char* const* options) {
  ModelOptions parsed;
  for (const auto& [key, value] : pairs_of(options)) set_option(parsed, key, value);
  if (!parsed.model.empty()) throw InputError("the model is an argument of its own, not an option");
  parsed.model = text_of(model, "model");
  return parsed;
}

saccade_status current_status() noexcept {
  try {
    throw;
  } catch (const InputError& error) {
    return keep(SACCADE_INPUT_ERROR, error.what());
  } catch (const DeviceError& error) {
    return keep(SACCADE_DEVICE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return keep(SACCADE_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return keep(SACCADE_ERROR, error.what());
  } catch (...) {
    return keep(SACCADE_ERROR, "an exception of an unknown kind");
  }
}

// Functions with C linkage are the same in any namespace.
extern "C" {

const char* saccade_error() { return last_error; }

const char* saccade_version() { return SACCADE_VERSION; }

saccade_status saccade_free(void* handle) {
  return guarded([&] {
    std::unique_lock<std::mutex> lock(handles().mutex);
    const auto entry = handles().objects.extract(handle);
    lock.unlock();  // The object's end may be slow, and may call its user back.
    if (handle != nullptr && entry.empty()) throw InputError("this is not a handle, or was freed already");
  });
}

void saccade_set_log_callback(saccade_log_callback callback, void* user) {
  static_assert(static_cast<int>(LogLevel::error) == SACCADE_LOG_ERROR);
  guarded([&] {
    if (callback == nullptr) return set_log_callback({});
    set_log_callback([callback, user](LogLevel level, const std::string& message) {
      callback(static_cast<int>(level), message.c_str(), user);
    });
  });
}

}  // extern "C"
}  // namespace saccade::c_api
