#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

std::string join(const Dims& numbers, char separator) {
  std::string text;
  for (const std::int64_t number : numbers)
    text += (text.empty() ? "" : std::string(1, separator)) + std::to_string(number);
  return text;
}

std::string describe(const View& view) {
  return fmt::format("{} {} (buffer {} at {}, strides {})", to_string(view.type), join(view.dims, 'x'),
                     view.buffer, view.offset, join(view.strides, ','));
}

std::string describe(const Window& w) {
  return fmt::format(" window {}x{} stride {}x{} pad {},{} dilation {}x{}", w.height, w.width, w.stride_y,
                     w.stride_x, w.pad_top, w.pad_left, w.dilation_y, w.dilation_x);
}

std::string settings(const Operation& operation) {
  if (const auto* op = std::get_if<Conv>(&operation.op))
    return describe(op->window) + fmt::format(" groups {} activation {}{}", op->groups,
                                              static_cast<int>(op->activation.kind),
                                              op->activate_last ? " last" : "");
  if (const auto* op = std::get_if<Pool>(&operation.op))
    return describe(op->window) + fmt::format(" kind {}", static_cast<int>(op->kind));
  if (const auto* op = std::get_if<Detect>(&operation.op)) {
    const Suppression& s = op->suppression;
    return fmt::format(" coding {} score {} iou {} eta {} top-k {} cap {} most {}",
                       static_cast<int>(op->levels.front().coding.boxes), op->score, s.iou, s.eta,
                       s.class_top_k, s.max_candidates, s.max_detections);
  }
  return "";
}

/// An element as a number; for `i8`, its code.
float stored(Type type, const Bytes& bytes, std::int64_t offset) {
  if (type == Type::i8) return static_cast<std::int8_t>(bytes[offset]);
  char element[4];
  std::memcpy(element, &bytes[offset * size_of(type)], size_of(type));
  float real;
  std::uint16_t half;
  std::memcpy(&real, element, sizeof real);
  std::memcpy(&half, element, sizeof half);
  return type == Type::f32 ? real : half_to_float(half);
}

float allowance(const View& view, Cell cell, float wanted, float tolerance) {
  constexpr float kHalfStep = 1.F / 1024;
  if (tolerance == 0) return 0;
  if (view.type == Type::i8) return 1 + std::floor(tolerance / view.scale[cell.channel % view.scale.size()]);
  return (tolerance + (view.type == Type::f16 ? kHalfStep : 0)) * (1 + std::abs(wanted));
}

/// Compares a view's elements, and makes those of `got` equal to `wanted`, so that only stray bytes differ.
std::string settle(const View& view, float tolerance, const Bytes& wanted, Bytes& got) {
  std::string first;
  std::int64_t wrong = 0, index = 0;
  for_each_cell(view, [&](Cell cell) {
    const float a = stored(view.type, wanted, cell.offset), b = stored(view.type, got, cell.offset);
    const bool close = a == b || (std::isnan(a) && std::isnan(b)) ||
                       (std::isfinite(a) && std::abs(a - b) <= allowance(view, cell, a, tolerance));
    if (!close && wrong++ == 0) {
      Dims at = view.dims;
      for (std::int64_t axis = static_cast<int>(at.size()) - 1, rest = index; axis >= 0;
           rest /= view.dims[axis--])
        at[axis] = rest % view.dims[axis];
      first = fmt::format("buffer {} [{}] is {}, not {}", view.buffer, join(at, ','), b, a);
    }
    const std::int64_t start = cell.offset * size_of(view.type);
    std::memcpy(&got[start], &wanted[start], size_of(view.type));
    ++index;
  });
  return wrong == 0 ? "" : fmt::format("{} ({} of {} wrong)", first, wrong, index);
}

std::string compare_buffers(const Case& test, const std::vector<Bytes>& wanted, std::vector<Bytes> got) {
  for (const Operation& operation : test.program.operations) {
    for (const View* view : outputs_of(operation)) {
      if (wanted[view->buffer] == got[view->buffer]) continue;
      std::string fault = settle(*view, test.tolerance, wanted[view->buffer], got[view->buffer]);
      if (!fault.empty()) return fault;
    }
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == got[i]) continue;
    const auto stray =
        std::mismatch(wanted[i].begin(), wanted[i].end(), got[i].begin()).first - wanted[i].begin();
    return fmt::format("byte {} of buffer {} is wrong, and lies outside every output", stray, i);
  }
  return "";
}

std::string describe(const Box& box) {
  return fmt::format("anchor {} class {} score {} [{}, {}, {}, {}]", box.anchor, box.class_id, box.score,
                     box.x1, box.y1, box.x2, box.y2);
}

/// To the bit.
template <class Entry>
std::string compare_extras(const char* what, const std::vector<Entry>& wanted,
                           const std::vector<Entry>& got) {
  if (wanted.size() != got.size()) return fmt::format("{} {}s, not {}", got.size(), what, wanted.size());
  using Raw = std::array<char, sizeof(Entry)>;
  for (std::size_t i = 0; i < wanted.size(); ++i)
    if (bit_cast<Raw>(wanted[i]) != bit_cast<Raw>(got[i])) return fmt::format("{} {} differs", what, i);
  return "";
}

std::string compare_results(const SampleResult& wanted, const SampleResult& got) {
  if (wanted.overflowed != got.overflowed)
    return wanted.overflowed ? "an overflow was missed" : "a false overflow";
  if (wanted.overflowed) return "";
  if (wanted.candidates != got.candidates)
    return fmt::format("{} candidates, not {}", got.candidates, wanted.candidates);
  for (std::size_t i = 0; i < std::min(wanted.boxes.size(), got.boxes.size()); ++i) {
    const Box &a = wanted.boxes[i], &b = got.boxes[i];
    if (a.anchor != b.anchor || a.class_id != b.class_id || a.score != b.score || a.x1 != b.x1 ||
        a.y1 != b.y1 || a.x2 != b.x2 || a.y2 != b.y2)
      return fmt::format("box {} is {}, not {}", i, describe(b), describe(a));
  }
  if (wanted.boxes.size() != got.boxes.size())
    return fmt::format("{} boxes, not {}", got.boxes.size(), wanted.boxes.size());
  for (const std::string& fault : {compare_extras("keypoint", wanted.keypoints, got.keypoints),
                                   compare_extras("oriented box", wanted.turned, got.turned),
                                   compare_extras("mask window", wanted.mask_windows, got.mask_windows),
                                   compare_extras("mask logit", wanted.mask_logits, got.mask_logits)})
    if (!fault.empty()) return fault;
  return "";
}

}  // namespace

std::string describe(const Case& test) {
  std::string text = fmt::format("{} of a batch of {}, shuffle {}", test.contents.size(), test.options.batch,
                                 test.options.shuffle);
  for (const auto& [frame, region] : test.slots)
    text += fmt::format("; {}x{} at {},{} of frame {}x{} format {} turned {}", region.width, region.height,
                        region.x, region.y, frame.width, frame.height, static_cast<int>(frame.format),
                        frame.rotation);
  for (const Operation& operation : test.program.operations) {
    text += "; " + operation.name + settings(operation) + ":";
    for (const View* view : inputs_of(operation)) text += " " + describe(*view);
    for (const View* view : outputs_of(operation)) text += " -> " + describe(*view);
  }
  return text;
}

std::string compare(const Case& test, const Outcome& wanted, const Outcome& got) {
  const bool detects = std::holds_alternative<Detect>(test.program.operations.back().op);
  if (detects && got.results.size() != wanted.results.size())
    return fmt::format("{} results, not {}", got.results.size(), wanted.results.size());
  for (std::size_t sample = 0; sample < wanted.contents.size(); ++sample) {
    std::string fault = compare_buffers(test, wanted.contents[sample], got.contents[sample]);
    if (fault.empty() && detects) fault = compare_results(wanted.results[sample], got.results[sample]);
    if (!fault.empty()) return fmt::format("sample {}: {}", sample, fault);
  }
  return "";
}

}  // namespace saccade::hal::harness
