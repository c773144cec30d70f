// saccade_result. It lends out the C++ arrays, whose elements have the layout of the C ones.
#include "runtime/api/c/handles.h"

namespace saccade::c_api {
namespace {

static_assert(sizeof(Detection) == sizeof(saccade_detection) &&
              offsetof(Detection, y2) == offsetof(saccade_detection, y2));
static_assert(sizeof(Keypoint) == sizeof(saccade_keypoint) && sizeof(Corner) == sizeof(saccade_corner));

/// `array` may be null.
template <class Element, class Array>
void lend(const Array* array, const Element** elements, const char* name, std::size_t* count) {
  required(count, "count") = array != nullptr ? array->size() : 0;
  required(elements, name) = *count > 0 ? reinterpret_cast<const Element*>(array->data()) : nullptr;
}

/// The entry of one of the arrays that go with the detections; null where the model leaves that empty.
template <class Entry>
const Entry* entry_of(const Instances& instances, const std::vector<Entry>& entries, std::size_t index) {
  if (index >= instances.detections.size())
    throw InputError(
        fmt::format("the index is {}, and the result has {} detections", index, instances.detections.size()));
  return entries.empty() ? nullptr : &entries[index];
}

}  // namespace

extern "C" {

saccade_status saccade_result_size(const saccade_result* result, int* width, int* height) {
  return guarded([&] {
    const engine::Size size = object_of<ResultObject>(result)->size;
    required(width, "width") = size.width;
    required(height, "height") = size.height;
  });
}

saccade_status saccade_result_detections(const saccade_result* result, const saccade_detection** detections,
                                         size_t* count) {
  return guarded(
      [&] { lend(&object_of<ResultObject>(result)->instances.detections, detections, "detections", count); });
}

saccade_status saccade_result_keypoints(const saccade_result* result, size_t index,
                                        const saccade_keypoint** keypoints, size_t* count) {
  return guarded([&] {
    const auto object = object_of<ResultObject>(result);
    lend(entry_of(object->instances, object->instances.keypoints, index), keypoints, "keypoints", count);
  });
}

saccade_status saccade_result_corners(const saccade_result* result, size_t index,
                                      const saccade_corner** corners, size_t* count) {
  return guarded([&] {
    const auto object = object_of<ResultObject>(result);
    lend(entry_of(object->instances, object->instances.corners, index), corners, "corners", count);
  });
}

saccade_status saccade_result_mask(const saccade_result* result, size_t index, saccade_mask* mask) {
  return guarded([&] {
    required(mask, "mask") = {};
    const auto object = object_of<ResultObject>(result);
    const InstanceMask* coarse = entry_of(object->instances, object->instances.masks, index);
    if (coarse == nullptr) return;
    const std::lock_guard<std::mutex> lock(object->mutex);
    std::vector<std::uint8_t>& pixels = object->mask_pixels[index];
    if (pixels.empty()) {
      pixels = coarse->pixels();
      if (pixels.empty()) pixels.push_back(0);  // A mask of no area is still a mask, and so is not null.
    }
    *mask = {coarse->x, coarse->y, coarse->width, coarse->height, pixels.data()};
  });
}

}  // extern "C"
}  // namespace saccade::c_api
