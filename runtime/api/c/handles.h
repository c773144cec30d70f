// What stands behind the C interface's handles, and how its functions turn exceptions into statuses.
#pragma once

#include <fmt/core.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "runtime/engine/engine.h"
#include "saccade/saccade.h"

namespace saccade::c_api {

struct Object {
  virtual ~Object() = default;
};

/// A handle is a number that is never given out twice, not an address. So one that is stale or made up is
/// known for what it is, and a call in progress keeps its object alive even if another thread frees it.
void* add_handle(std::shared_ptr<Object> object);
/// Null where there is none.
std::shared_ptr<Object> find_handle(const void* handle);

template <class Kind>
std::shared_ptr<Kind> object_of(const void* handle) {
  std::shared_ptr<Kind> object = std::dynamic_pointer_cast<Kind>(find_handle(handle));
  if (object) return object;
  throw InputError(
      fmt::format("the {} is {}", Kind::kName,
                  handle == nullptr ? "null" : "a handle that was freed, or is of another kind"));
}

template <class Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) throw InputError(fmt::format("'{}' is null", name));
  return *pointer;
}

/// Stores a handle for what `make` returns, or null if that throws.
template <class Handle, class Make>
void give_handle(Handle** place, const char* name, const Make& make) {
  required(place, name) = nullptr;
  *place = static_cast<Handle*>(add_handle(make()));
}

/// Throws InputError for null, and for text that is longer than any path or option.
std::string text_of(const char* text, const char* name);

/// Keys and values, from a list that ends in a null or is null.
std::vector<std::pair<std::string, std::string>> pairs_of(const char* const* options);
ModelOptions model_options_of(const char* model, const char* const* options);

/// In a `catch`: keeps the message for `saccade_error`.
saccade_status current_status() noexcept;

template <class Action>
saccade_status guarded(const Action& action) noexcept {
  try {
    action();
    return SACCADE_OK;
  } catch (...) {
    return current_status();
  }
}

struct FrameObject : Object {
  static constexpr const char* kName = "frame";

  explicit FrameObject(Frame frame) : input{std::move(frame)} {}

  engine::Input input;  ///< Its region is the whole frame.
};

using Labels = std::shared_ptr<const std::vector<std::string>>;

struct ResultObject : Object {
  static constexpr const char* kName = "result";

  engine::Size size;
  Instances instances;
  Labels labels;

  std::mutex mutex;
  std::map<std::size_t, std::vector<std::uint8_t>> mask_pixels;  ///< Of those that were asked for.
};

struct DetectorObject : Object {
  static constexpr const char* kName = "detector";

  explicit DetectorObject(const ModelOptions& options);

  std::mutex mutex;
  engine::Engine engine;
  std::deque<std::vector<engine::Size>> in_flight;  ///< The size of each frame of each batch.

  const Labels labels;
  std::vector<const char*> label_texts;
};

}  // namespace saccade::c_api
