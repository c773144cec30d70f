#include "runtime/graph/operations/resize.h"

#include <algorithm>

namespace saccade::op {
namespace {

double source_coordinate(Resize::Coordinates rule, double at, double scale, double in, double out) {
  using Rule = Resize::Coordinates;
  switch (rule) {
    case Rule::asymmetric: return at / scale;
    case Rule::half_pixel: return (at + 0.5) / scale - 0.5;
    case Rule::half_pixel_symmetric: return in / 2 * (1 - out / (in * scale)) + (at + 0.5) / scale - 0.5;
    case Rule::pytorch_half_pixel: return out > 1 ? (at + 0.5) / scale - 0.5 : 0;
    case Rule::tf_half_pixel: return (at + 0.5) / scale;
    case Rule::align_corners: return out > 1 ? at * (in - 1) / (out - 1) : 0;
  }
  return 0;
}

double sample(Resize::Sampling sampling, double at) {
  constexpr double kSlack = 1e-9;  // A ratio such as 1/3 must not push an exact coordinate over the edge.
  using Sampling = Resize::Sampling;
  switch (sampling) {
    case Sampling::floor: return std::floor(at + kSlack);
    case Sampling::ceil: return std::ceil(at - kSlack);
    case Sampling::round_prefer_floor: return std::ceil(at - 0.5 - kSlack);
    case Sampling::round_prefer_ceil: return std::floor(at + 0.5 + kSlack);
    case Sampling::linear: break;
  }
  return at;
}

}  // namespace

std::vector<float> Resize::sources(int axis, std::int64_t in, std::int64_t out) const {
  const auto from = static_cast<double>(in);
  const auto to = static_cast<double>(out);
  const bool sized = (axis == 2 ? height : width) != 0;
  const double scale = sized ? to / from : (axis == 2 ? scale_y : scale_x);
  std::vector<float> sources(out);
  for (std::int64_t i = 0; i < out; ++i) {
    const double at = source_coordinate(coordinates, static_cast<double>(i), scale, from, to);
    sources[i] = static_cast<float>(std::clamp(sample(sampling, at), 0., from - 1));
  }
  return sources;
}

}  // namespace saccade::op
