#include "hal/lower/extras.h"

#include <algorithm>
#include <cmath>

#include "hal/program/bound_head.h"

namespace saccade::hal::lower {
namespace {

using ExtraKind = ExtraCoding::Kind;

/// Enough to fill a Jetson with one sample. The masks of a usual picture have about as many cells.
constexpr int kMaskSharers = 16384;
constexpr int kOverlapSharers = 8;

/// Makes room for an array at the end of a block, and returns where it starts.
template <class Element>
std::int64_t add_array(std::int64_t& block_bytes, std::int64_t count) {
  constexpr std::int64_t kLine = 128;
  const std::int64_t start = block_bytes;
  block_bytes += (count * static_cast<std::int64_t>(sizeof(Element)) + kLine - 1) / kLine * kLine;
  return start;
}

std::int64_t list_bytes(int boxes) {
  static_assert(sizeof(ResultHeader) <= sizeof(Box));
  std::int64_t bytes = 0;
  add_array<Box>(bytes, boxes + 1);
  return bytes;
}

template <class Element>
Arrays<Element> arrays_at(Arrays<char> blocks, std::int64_t start) {
  return {blocks.data + start, blocks.sample_bytes};
}

template <class Element>
std::vector<Element> read_array(const char* start, std::size_t count) {
  const auto* first = reinterpret_cast<const Element*>(start);
  return {first, first + count};
}

}  // namespace

Suppression listing_rule(const Detect& detect) {
  Suppression rule = detect.suppression;
  if (!detect.has_extras(ExtraKind::angle) || !rule.enabled) return rule;
  rule.enabled = false;
  rule.max_detections = rule.max_candidates;
  return rule;
}

ExtrasPlan::ExtrasPlan(const Detect& detect)
    : kind_(detect.levels[0].extras->coding.kind),
      rule_(detect.suppression),
      listed_(listing_rule(detect).max_detections),
      scratch_bytes_(list_bytes(listed_)),
      output_bytes_(list_bytes(rule_.max_detections)) {
  const std::int64_t most = rule_.max_detections;
  switch (kind_) {
    case ExtraKind::keypoints: {
      const HeadLevel::Extras& extras = *detect.levels[0].extras;
      points_ = static_cast<int>(extras.numbers.dims[3]) / extras.coding.point_numbers;
      output_arrays_[0] = add_array<Landmark>(output_bytes_, most * points_);
      break;
    }
    case ExtraKind::mask: {
      const std::vector<std::int64_t>& dims = detect.prototypes->numbers.dims;
      mask_cells_ = static_cast<int>(dims[0] * dims[1] * std::min<std::int64_t>(most, kMaskLayers));
      mask_stride_x_ = detect.prototypes->stride_x;
      mask_stride_y_ = detect.prototypes->stride_y;
      scratch_arrays_[0] = add_array<MaskWindow>(scratch_bytes_, most);
      output_arrays_[0] = add_array<MaskWindow>(output_bytes_, most);
      output_arrays_[1] = add_array<std::uint16_t>(output_bytes_, mask_cells_);
      break;
    }
    case ExtraKind::angle:
      scratch_arrays_[0] = add_array<Gaussian>(scratch_bytes_, listed_);
      scratch_arrays_[1] = add_array<std::uint8_t>(scratch_bytes_, listed_);
      output_arrays_[0] = add_array<TurnedBox>(output_bytes_, most);
      break;
  }
}

void ExtrasPlan::bind(const Detect& detect, Binder& binder) {
  std::vector<ExtraLevel> levels;
  for (const Level& level : bind_head(detect, binder).levels) {
    const HeadLevel::Extras& extras = *detect.levels[levels.size()].extras;
    levels.push_back({level, extras.coding, bind_numbers(extras.numbers, binder)});
  }
  head_ = {binder.place(levels), static_cast<int>(levels.size())};
  if (!detect.prototypes) return;
  const View& numbers = detect.prototypes->numbers;
  const auto dim = [&](int axis) { return static_cast<int>(numbers.dims[axis]); };
  prototypes_ = {bind_numbers(numbers, binder),  dim(0), dim(1), dim(3), 1 / detect.prototypes->stride_x,
                 1 / detect.prototypes->stride_y};
}

std::vector<Bound<ExtrasKernel>> ExtrasPlan::kernels(Arrays<char> scratch, Arrays<char> output,
                                                     Spread spread) const {
  const BoxLists listed{arrays_at<ResultHeader>(scratch, 0)}, result{arrays_at<ResultHeader>(output, 0)};
  const std::int64_t boxes = std::max(spread.boxes, 1);  // The first index writes the header.
  if (kind_ == ExtraKind::keypoints) {
    const auto keypoints = arrays_at<Landmark>(output, output_arrays_[0]);
    return {{KeypointsKernel{head_, listed, result, keypoints, points_}, boxes * points_}};
  }
  if (kind_ == ExtraKind::mask) {
    const auto windows = arrays_at<MaskWindow>(scratch, scratch_arrays_[0]);
    const auto output_windows = arrays_at<MaskWindow>(output, output_arrays_[0]);
    const auto logits = arrays_at<std::uint16_t>(output, output_arrays_[1]);
    const int sharers = spread.one_thread ? 1 : kMaskSharers;
    return {{MaskWindowsKernel{prototypes_, listed, result, windows, output_windows, mask_cells_}, boxes},
            {MasksKernel{head_, prototypes_, listed, windows, logits, mask_cells_, sharers}, sharers}};
  }
  const OrientedCandidates candidates{listed, arrays_at<Gaussian>(scratch, scratch_arrays_[0]),
                                      arrays_at<std::uint8_t>(scratch, scratch_arrays_[1])};
  const auto turned = arrays_at<TurnedBox>(output, output_arrays_[0]);
  const int sharers = spread.one_thread ? 1 : kOverlapSharers;
  std::vector<Bound<ExtrasKernel>> all{{GaussiansKernel{head_, candidates}, boxes}};
  if (rule_.enabled)
    all.push_back(
        {OrientedOverlapsKernel{candidates, rule_.iou, rule_.across_classes, sharers}, boxes * sharers});
  all.push_back(
      {OrientedSurvivorsKernel{head_, candidates, result, turned, rule_.max_detections}, boxes + 1});
  return all;
}

SampleResult ExtrasPlan::read(const char* output) const {
  const ResultHeader& header = *reinterpret_cast<const ResultHeader*>(output);
  const std::size_t count = header.boxes;
  SampleResult result{read_array<Box>(output + sizeof header, count), header.candidates,
                      header.overflowed != 0};
  result.keypoints_each = points_;
  if (kind_ == ExtraKind::mask) read_masks(output, result);
  if (kind_ == ExtraKind::keypoints)
    result.keypoints = read_array<Landmark>(output + output_arrays_[0], count * points_);
  if (kind_ == ExtraKind::angle) result.turned = read_array<TurnedBox>(output + output_arrays_[0], count);

  for (const Landmark& point : result.keypoints)
    if (!std::isfinite(point.x + point.y + point.score)) result.overflowed = true;
  for (const TurnedBox& box : result.turned)
    if (!std::isfinite(box.x + box.y + box.cosine)) result.overflowed = true;
  return result;
}

void ExtrasPlan::read_masks(const char* output, SampleResult& result) const {
  std::vector<MaskWindow>& windows = result.mask_windows;
  windows = read_array<MaskWindow>(output + output_arrays_[0], result.boxes.size());
  while (!windows.empty() && windows.back().first + windows.back().cells() > mask_cells_) windows.pop_back();
  result.truncated = windows.size() < result.boxes.size();
  result.boxes.resize(windows.size());
  if (windows.empty()) return;
  result.mask_stride_x = mask_stride_x_;
  result.mask_stride_y = mask_stride_y_;
  result.mask_logits =
      read_array<std::uint16_t>(output + output_arrays_[1], windows.back().first + windows.back().cells());

  // Only the exponent of an infinity or a NaN carries into the sign's bit. Four go at a time.
  constexpr std::uint64_t kEach = 0x0001000100010001;
  const std::vector<std::uint16_t>& logits = result.mask_logits;
  std::uint64_t carries = 0;
  const auto add = [&](std::uint64_t halves) { carries |= (halves & 0x7C00 * kEach) + 0x0400 * kEach; };
  std::size_t i = 0;
  for (std::uint64_t four = 0; i + 4 <= logits.size(); i += 4) {
    memcpy(&four, &logits[i], sizeof four);
    add(four);
  }
  for (; i < logits.size(); ++i) add(logits[i]);
  if ((carries & 0x8000 * kEach) != 0) result.overflowed = true;
}

}  // namespace saccade::hal::lower
