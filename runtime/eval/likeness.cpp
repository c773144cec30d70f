#include "runtime/eval/likeness.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace saccade::eval {
namespace {

using engine::MaskEdges;

/// COCO rounds a polygon, and the lines between its vertices, to fifths of a pixel.
constexpr int kFifths = 5;
constexpr double kFarthest = 1e9;

struct FinePoint {
  double x, y;
};

double nearest(double place) { return std::trunc(place + 0.5); }

/// The upper of the line's two fine points on either side of `x`, which is halfway between fine columns.
double crossing(FinePoint a, FinePoint b, double x) {
  if (std::abs(b.x - a.x) >= std::abs(b.y - a.y)) {
    if (a.x > b.x) std::swap(a, b);
    const double slope = (b.y - a.y) / (b.x - a.x);
    return std::min(nearest(a.y + slope * (x - 0.5 - a.x)), nearest(a.y + slope * (x + 0.5 - a.x)));
  }
  if (a.y > b.y) std::swap(a, b);
  const double steps = (x - a.x) * (b.y - a.y) / (b.x - a.x);
  return a.y + (b.x > a.x ? std::ceil(steps) - 1 : std::floor(steps));
}

/// A column of pixels changes wherever a side crosses its middle.
MaskEdges fill_polygon(const std::vector<double>& numbers, int width, int height) {
  const std::size_t vertices = numbers.size() / 2;
  const auto vertex = [&](std::size_t i) {
    const auto fine = [](double place) {
      return nearest(kFifths * std::clamp(place, -kFarthest, kFarthest));
    };
    return FinePoint{fine(numbers[2 * (i % vertices)]), fine(numbers[2 * (i % vertices) + 1])};
  };
  const auto first_pixel_from = [](double fine, int pixels) {
    return static_cast<std::int64_t>(std::clamp<double>(std::ceil((fine - 2) / kFifths), 0, pixels));
  };
  std::vector<std::int64_t> changes;
  for (std::size_t i = 0; i < vertices; ++i) {
    const FinePoint a = vertex(i), b = vertex(i + 1);
    const std::int64_t end = first_pixel_from(std::max(a.x, b.x), width);
    for (std::int64_t x = first_pixel_from(std::min(a.x, b.x), width); x < end; ++x)
      changes.push_back(x * height +
                        first_pixel_from(crossing(a, b, (static_cast<double>(x) + 0.5) * kFifths), height));
  }
  return engine::to_edges(std::move(changes));
}

MaskEdges fill_polygons(const std::vector<std::vector<double>>& polygons, int width, int height) {
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (const std::vector<double>& polygon : polygons) {
    const MaskEdges edges = fill_polygon(polygon, width, height);
    for (std::size_t i = 0; i + 1 < edges.size(); i += 2) runs.emplace_back(edges[i], edges[i + 1]);
  }
  std::sort(runs.begin(), runs.end());
  MaskEdges all;
  for (const auto& [start, stop] : runs) {
    if (!all.empty() && start <= all.back())
      all.back() = std::max(all.back(), stop);
    else
      all.insert(all.end(), {start, stop});
  }
  return all;
}

double area_of(const MaskEdges& edges) {
  std::int64_t pixels = 0;
  for (std::size_t i = 0; i < edges.size(); i += 2) pixels += edges[i + 1] - edges[i];
  return static_cast<double>(pixels);
}

double deviation_of(std::size_t point, std::size_t points) {
  constexpr std::array<double, 17> kPerson{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
                                           0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};
  return points == kPerson.size() ? kPerson[point] : 1 / static_cast<double>(points);
}

/// From a span that is widened by its own length at each end.
double distance_from_span(double place, double low, double high) {
  return std::max({0.0, 2 * low - high - place, place - (2 * high - low)});
}

}  // namespace

MaskEdges edges_of(const GroundTruth& truth, int width, int height) {
  if (!truth.shape || !truth.shape->has_mask())
    return fill_polygon({truth.x1, truth.y1, truth.x2, truth.y1, truth.x2, truth.y2, truth.x1, truth.y2},
                        width, height);
  if (truth.shape->runs.empty()) return fill_polygons(truth.shape->polygons, width, height);
  if (auto edges = engine::edges_of_runs(truth.shape->runs, std::int64_t{width} * height))
    return *std::move(edges);
  throw InputError(fmt::format("the runs of one of its masks do not cover its {}x{} pixels", width, height));
}

double mask_overlap(const MaskEdges& found, const MaskEdges& truth, bool crowd) {
  std::int64_t shared = 0;
  for (std::size_t i = 0, j = 0; i < found.size() && j < truth.size();) {
    shared += std::max<std::int64_t>(std::min(found[i + 1], truth[j + 1]) - std::max(found[i], truth[j]), 0);
    if (found[i + 1] < truth[j + 1])
      i += 2;
    else
      j += 2;
  }
  const auto both = static_cast<double>(shared);
  return shared == 0 ? 0 : both / (crowd ? area_of(found) : area_of(found) + area_of(truth) - both);
}

bool has_labelled_keypoints(const GroundTruth& truth) {
  for (std::size_t i = 2; truth.shape && i < truth.shape->keypoints.size(); i += 3)
    if (truth.shape->keypoints[i] > 0) return true;
  return false;
}

double keypoint_similarity(const std::vector<Keypoint>& found, const GroundTruth& truth) {
  const bool labelled = has_labelled_keypoints(truth);
  const double box_area = (truth.x2 - truth.x1) * (truth.y2 - truth.y1);
  const double area = (truth.shape ? truth.shape->area.value_or(box_area) : box_area) + 1e-16;
  double sum = 0, count = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double* point = labelled ? &truth.shape->keypoints[3 * i] : nullptr;
    if (labelled && point[2] <= 0) continue;
    const double dx = labelled ? found[i].x - point[0] : distance_from_span(found[i].x, truth.x1, truth.x2);
    const double dy = labelled ? found[i].y - point[1] : distance_from_span(found[i].y, truth.y1, truth.y2);
    const double tolerance = 2 * deviation_of(i, found.size());
    sum += std::exp(-(dx * dx + dy * dy) / (2 * area * tolerance * tolerance));
    ++count;
  }
  return sum / count;
}

}  // namespace saccade::eval
