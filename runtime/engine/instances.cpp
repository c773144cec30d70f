#include "runtime/engine/instances.h"

#include <iterator>

#include "runtime/engine/masks.h"

namespace saccade::engine {
namespace {

template <class Entry>
void append_entries(std::vector<Entry>& entries, std::vector<Entry>& more) {
  entries.insert(entries.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

template <class Entry>
std::size_t bytes_held(const std::vector<Entry>& entries) {
  return entries.capacity() * sizeof(Entry);
}

}  // namespace

void keep(Instances& instances, const std::vector<std::size_t>& positions) {
  keep_entries(instances.detections, positions);
  keep_entries(instances.masks, positions);
  keep_entries(instances.keypoints, positions);
  keep_entries(instances.corners, positions);
}

void append(Instances& instances, Instances more) {
  append_entries(instances.detections, more.detections);
  append_entries(instances.masks, more.masks);
  append_entries(instances.keypoints, more.keypoints);
  append_entries(instances.corners, more.corners);
}

std::size_t bytes_of(const Instances& instances) {
  std::size_t bytes = bytes_held(instances.detections) + bytes_held(instances.masks) +
                      bytes_held(instances.keypoints) + bytes_held(instances.corners);
  for (const InstanceMask& mask : instances.masks)
    if (mask.grid) bytes += sizeof(MaskGrid) + bytes_held(mask.grid->logits);
  for (const std::vector<Keypoint>& points : instances.keypoints) bytes += bytes_held(points);
  return bytes;
}

}  // namespace saccade::engine
