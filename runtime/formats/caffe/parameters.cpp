#include "runtime/formats/caffe/parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "saccade/error.h"

namespace saccade::caffe {
namespace {

constexpr std::int64_t kMaxFilled = 1 << 24;

/// Old files give every blob four axes, so only the sizes above 1 can be compared.
Shape squeezed(Shape shape) {
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return shape;
}

std::vector<float> bilinear(const Shape& shape) {
  const std::int64_t size = shape.back();
  const std::int64_t factor = (size + 1) / 2;
  const auto weight = [&](std::int64_t at) {
    return 1 - std::abs(static_cast<float>(at % size) - static_cast<float>(size - 1) / 2) /
                   static_cast<float>(factor);
  };
  std::vector<float> numbers(element_count(shape));
  for (std::int64_t i = 0; i < element_count(shape); ++i) numbers[i] = weight(i) * weight(i / size);
  return numbers;
}

}  // namespace

Parameters::Parameters(const std::string& path)
    : path_(path), blobs_(path.empty() ? Blobs() : read_caffemodel(path)), numbers_left_(kMaxFilled) {
  for (const auto& layer : blobs_)
    for (const Blob& blob : layer.second) numbers_left_ += 4 * static_cast<std::int64_t>(blob.numbers.size());
}

void Parameters::hand_out(std::int64_t count) const {
  if (count > numbers_left_)
    throw InputError(
        fmt::format("the network fills or repeats more weights than the limit of {}", kMaxFilled));
  numbers_left_ -= count;
}

const std::vector<Blob>* Parameters::stored(const std::string& layer) const {
  const auto found = blobs_.find(layer);
  return found == blobs_.end() ? nullptr : &found->second;
}

std::vector<float> Parameters::learned(const std::string& layer, int index, int count,
                                       const Shape& shape) const {
  if (path_.empty()) return {};
  const std::vector<Blob>* blobs = stored(layer);
  if (blobs == nullptr) {
    throw InputError(
        fmt::format("{} has no weights for it: it is truncated, or belongs to another network", path_));
  }
  if (static_cast<int>(blobs->size()) != count) {
    throw InputError(
        fmt::format("it needs {} arrays of weights, but {} has {}", count, path_, blobs->size()));
  }
  const Blob& blob = (*blobs)[index];
  if (static_cast<std::int64_t>(blob.numbers.size()) != element_count(shape) ||
      (!blob.shape.empty() && squeezed(blob.shape) != squeezed(shape))) {
    throw InputError(fmt::format("it needs {} weights ({}), but {} has {} ({})", element_count(shape),
                                 to_string(shape), path_, blob.numbers.size(), to_string(blob.shape)));
  }
  if (!std::all_of(blob.numbers.begin(), blob.numbers.end(), [](float x) { return std::isfinite(x); })) {
    throw InputError(fmt::format("its weights in {} hold a NaN or an infinity", path_));
  }
  hand_out(element_count(shape));
  return blob.numbers;
}

std::vector<float> Parameters::filled(const std::string& layer, int index, int count, const Shape& shape,
                                      const Message& filler, float otherwise) const {
  const std::string type = filler.text("type", "constant");
  const bool fixed = type == "constant" || (type == "bilinear" && shape.size() == 4);
  if (stored(layer) != nullptr || (!fixed && !path_.empty())) return learned(layer, index, count, shape);
  hand_out(element_count(shape));
  if (!path_.empty() && index == 0)
    log::warn("{} has no weights for '{}', so its filler's are used", path_, layer);
  if (fixed && type == "bilinear") return bilinear(shape);
  return std::vector<float>(element_count(shape),
                            fixed && !filler.name.empty() ? filler.number("value", 0) : otherwise);
}

}  // namespace saccade::caffe
