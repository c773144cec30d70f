// What a box may carry beyond its corners: a mask, keypoints or an angle. C++14.
//
// These plain kernels run after suppression, and find a box's numbers by its anchor, so only kept boxes cost
// anything. How many those are is known only on the device: a kernel is launched for the most that there can
// be, and the indices beyond the count return at once.
#pragma once

#include "hal/portable/decode.h"
#include "hal/portable/tensor.h"

namespace saccade {
namespace hal {

/// A sample's list of boxes starts with this, and the boxes follow it.
struct ResultHeader {
  int done;  ///< Written last, where a host waits for it.
  int boxes, candidates, overflowed;
};

/// An array for each sample.
template <class Element>
struct Arrays {
  char* data;
  int64_t sample_bytes;

  SACCADE_PORTABLE Element* of(int64_t sample) const {
    return reinterpret_cast<Element*>(data + sample * sample_bytes);
  }
};

struct BoxLists : Arrays<ResultHeader> {
  SACCADE_PORTABLE Box* boxes(int64_t sample) const { return reinterpret_cast<Box*>(of(sample) + 1); }
};

/// The further numbers of one level's anchors.
struct ExtraLevel {
  Level level;
  ExtraCoding coding;
  HeadTensor numbers;
};

/// Those of one anchor.
struct AnchorExtras {
  const ExtraLevel* in;
  Anchor anchor;
  const float* numbers;

  SACCADE_PORTABLE float operator[](int index) const { return numbers[index * in->numbers.number]; }
};

struct ExtraLevels {
  const ExtraLevel* levels;
  int count;

  SACCADE_PORTABLE AnchorExtras find(int64_t sample, int index) const {
    const ExtraLevel* in = levels + count - 1;
    while (in->level.first_anchor > index) --in;
    const Anchor anchor = in->level.anchor(index - in->level.first_anchor);
    return {in, anchor, in->numbers.at(sample, anchor)};
  }
};

SACCADE_PORTABLE Landmark decode_keypoint(const AnchorExtras& extras, int point) {
  const ExtraCoding& c = extras.in->coding;
  const Coding& grid = extras.in->level.coding;
  const int first = point * c.point_numbers;
  Landmark found{extras[first], extras[first + 1], c.point_numbers == 3 ? extras[first + 2] : 1};
  if (c.logistic && c.point_numbers == 3) found.score = sigmoid(found.score);
  if (!c.from_cell) return found;
  found.x = (found.x * c.gain + c.offset + static_cast<float>(extras.anchor.column)) * grid.stride_x;
  found.y = (found.y * c.gain + c.offset + static_cast<float>(extras.anchor.row)) * grid.stride_y;
  return found;
}

/// Copies the list, and decodes each box's keypoints. An index is a point of a box.
struct KeypointsKernel {
  ExtraLevels head;
  BoxLists kept, output;
  Arrays<Landmark> keypoints;
  int points;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const ResultHeader header = *kept.of(sample);
    if (index == 0) *output.of(sample) = header;
    const int place = static_cast<int>(index) / points, point = static_cast<int>(index) % points;
    if (place >= header.boxes) return;
    const Box box = kept.boxes(sample)[place];
    if (point == 0) output.boxes(sample)[place] = box;
    keypoints.of(sample)[index] = decode_keypoint(head.find(sample, box.anchor), point);
  }
};

/// The maps that every mask is a weighted sum of. They cover the network's input.
struct Prototypes {
  HeadTensor numbers;
  int rows, columns, count;
  float cells_per_pixel_x, cells_per_pixel_y;

  /// The cells that bilinear interpolation reads for any point of the box.
  SACCADE_PORTABLE MaskWindow window(const Box& box) const {
    const int left = cell(box.x1 * cells_per_pixel_x - 0.5F, columns);
    const int top = cell(box.y1 * cells_per_pixel_y - 0.5F, rows);
    const int right = cell(box.x2 * cells_per_pixel_x + 0.5F, columns);
    const int bottom = cell(box.y2 * cells_per_pixel_y + 0.5F, rows);
    return {left, top, right < left ? 1 : right - left + 1, bottom < top ? 1 : bottom - top + 1, 0};
  }

  SACCADE_PORTABLE static int cell(float place, int cells) {
    return static_cast<int>(clamp(place, 0, static_cast<float>(cells - 1)));
  }
};

/// Copies the list, and lays the boxes' windows one after another. An index is a box.
struct MaskWindowsKernel {
  Prototypes prototypes;
  BoxLists kept, output;
  Arrays<MaskWindow> windows, output_windows;
  int capacity;  ///< In cells. A window that would start beyond it starts at it.

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const ResultHeader header = *kept.of(sample);
    if (index == 0) *output.of(sample) = header;
    if (index >= header.boxes) return;
    const Box* boxes = kept.boxes(sample);
    int64_t first = 0;
    for (int better = 0; better < index; ++better) first += prototypes.window(boxes[better]).cells();
    MaskWindow window = prototypes.window(boxes[index]);
    window.first = first < capacity ? static_cast<int>(first) : capacity;
    output.boxes(sample)[index] = boxes[index];
    windows.of(sample)[index] = window;
    output_windows.of(sample)[index] = window;
  }
};

/// Sums the prototypes in every window. The cells of all the windows are dealt out in turn among `sharers`
/// indices, so that one large box and many small ones are spread alike.
struct MasksKernel {
  ExtraLevels head;
  Prototypes prototypes;
  BoxLists kept;
  Arrays<MaskWindow> windows;
  Arrays<uint16_t> logits;  ///< FP16.
  int capacity, sharers;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const int count = kept.of(sample)->boxes;
    if (count == 0) return;
    const MaskWindow* all = windows.of(sample);
    const int wanted = all[count - 1].first + all[count - 1].cells();
    const int end = wanted < capacity ? wanted : capacity;
    for (int cell = static_cast<int>(index); cell < end;) {
      const int place = window_of(cell, all, count);
      const MaskWindow window = all[place];
      const AnchorExtras weights = head.find(sample, kept.boxes(sample)[place].anchor);
      for (; cell < end && cell - window.first < window.cells(); cell += sharers) {
        const int within = cell - window.first;
        const Anchor at{window.row + within / window.columns, window.column + within % window.columns, 0};
        logits.of(sample)[cell] = float_to_half(weighted_sum(prototypes.numbers.at(sample, at), weights));
      }
    }
  }

  /// The last that starts at or before the cell.
  SACCADE_PORTABLE static int window_of(int cell, const MaskWindow* all, int count) {
    int low = 0;
    while (count > 1) {
      const int half = count / 2;
      if (all[low + half].first <= cell) low += half;
      count -= half;
    }
    return low;
  }

  /// In four strands, so that no addition or load waits for the one before.
  SACCADE_PORTABLE float weighted_sum(const float* numbers, const AnchorExtras& weights) const {
    const int step = prototypes.numbers.number, weight_step = weights.in->numbers.number;
    float sums[4] = {0, 0, 0, 0};
    int i = 0;
    for (; i + 4 <= prototypes.count; i += 4) {
      SACCADE_UNROLL
      for (int j = 0; j < 4; ++j) sums[j] += numbers[(i + j) * step] * weights.numbers[(i + j) * weight_step];
    }
    for (; i < prototypes.count; ++i) sums[0] += numbers[i * step] * weights.numbers[i * weight_step];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

}  // namespace hal
}  // namespace saccade
