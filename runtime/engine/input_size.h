// The size of a network's input, and how little of it a picture needs.
#pragma once

#include <tuple>

#include "hal/portable/pixels.h"
#include "runtime/graph/model.h"

namespace saccade::engine {

struct Size {
  int width = 0, height = 0;
};

inline bool operator==(Size a, Size b) { return a.width == b.width && a.height == b.height; }
inline bool operator!=(Size a, Size b) { return !(a == b); }
inline bool operator<(Size a, Size b) { return std::tie(a.width, a.height) < std::tie(b.width, b.height); }

/// Zeros where the first input is not an image.
Size input_size_of(const Model& model);

/// Where a picture lands in an input.
hal::Placement placement_of(Size picture, Size input, hal::Preprocess::Fit fit);

/// The input's pixels from one cell of the coarsest feature map to the next.
int largest_stride(const Graph& graph);

/// `input` without the padding that `picture` leaves in it. Only whole strides go, and as many from each side
/// of a letterbox, so the picture keeps its scale and falls on the same cells of every feature map.
Size trimmed_size(Size picture, Size input, hal::Preprocess::Fit fit, int stride);

}  // namespace saccade::engine
