// A whole detection in one call. A model on the CPU leaves the caches cold, and then each call from Python,
// and each step of NumPy's, costs many times what it would in a loop.
#include <cstddef>
#include <initializer_list>

#include "saccade/saccade.h"

namespace saccade::python {

/// A result, with its detections in the arrays that Python wants.
struct Columns {
  saccade_result* result;
  std::size_t count;  ///< Where it is more than `capacity`, nothing has been written.
  std::size_t capacity;
  float* boxes;
  float* scores;
  int* class_ids;
};

extern "C" {

saccade_status saccade_python_fill_columns(Columns* columns) {
  const saccade_detection* found = nullptr;
  const saccade_status status = saccade_result_detections(columns->result, &found, &columns->count);
  if (status != SACCADE_OK || columns->count > columns->capacity) return status;
  float* side = columns->boxes;
  for (std::size_t i = 0; i < columns->count; ++i) {
    for (const float value : {found[i].x1, found[i].y1, found[i].x2, found[i].y2}) *side++ = value;
    columns->scores[i] = found[i].score;
    columns->class_ids[i] = found[i].class_id;
  }
  return SACCADE_OK;
}

saccade_status saccade_python_detect_frame(saccade_detector* detector, const saccade_frame* frame,
                                           Columns* columns) {
  const saccade_status status = saccade_detect(detector, frame, &columns->result);
  return status != SACCADE_OK ? status : saccade_python_fill_columns(columns);
}

saccade_status saccade_python_detect_pixels(saccade_detector* detector, const saccade_pixels* pixels,
                                            Columns* columns) {
  saccade_frame* frame = nullptr;
  saccade_status status = saccade_frame_wrap(pixels, nullptr, nullptr, &frame);
  if (status == SACCADE_OK) status = saccade_python_detect_frame(detector, frame, columns);
  saccade_free(frame);
  return status;
}

}  // extern "C"
}  // namespace saccade::python
