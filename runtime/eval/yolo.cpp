// YOLO's labels: a line for each object, with its class and then numbers in fractions of the image's sides.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/files.h"
#include "runtime/eval/formats.h"
#include "runtime/load/labels.h"

namespace saccade::eval {
namespace {

std::vector<double> numbers_of(const std::string& line, const std::string& place) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::vector<double> numbers;
  for (std::string word; words >> word;) {
    const std::optional<double> number = parse_number(word);
    if (!number) throw InputError(fmt::format("{}: \"{}\" is not a number", place, word.substr(0, 40)));
    numbers.push_back(*number);
  }
  return numbers;
}

/// A centre and a size, or else the corners of an outline.
GroundTruth object_of(const std::vector<double>& numbers, const std::string& place) {
  if (numbers.size() < 5 || numbers.size() % 2 == 0)
    throw InputError(
        fmt::format("{}: expected a class, a centre x and y, a width and a height, but found {} numbers",
                    place, numbers.size()));
  if (numbers[0] < 0 || numbers[0] >= kMaxClasses || numbers[0] != std::floor(numbers[0]))
    throw InputError(fmt::format("{}: {} is not the number of a class", place, numbers[0]));
  const auto [low, high] = std::minmax_element(numbers.begin() + 1, numbers.end());
  if (*low < -0.1 || *high > 1.1)
    throw InputError(fmt::format("{}: {} is not a fraction of the image's side, from 0 to 1", place,
                                 *high > 1.1 ? *high : *low));
  const int class_id = static_cast<int>(numbers[0]);
  const double x = numbers[1], y = numbers[2];
  if (numbers.size() == 5 && std::min(numbers[3], numbers[4]) < 0)
    throw InputError(place + ": the box has a negative size");
  if (numbers.size() == 5)
    return {class_id, x - numbers[3] / 2, y - numbers[4] / 2, x + numbers[3] / 2, y + numbers[4] / 2};
  GroundTruth object{class_id, x, y, x, y};
  for (std::size_t i = 3; i < numbers.size(); i += 2) {
    object.x1 = std::min(object.x1, numbers[i]);
    object.x2 = std::max(object.x2, numbers[i]);
    object.y1 = std::min(object.y1, numbers[i + 1]);
    object.y2 = std::max(object.y2, numbers[i + 1]);
  }
  return object;
}

}  // namespace

Annotations read_yolo(const std::vector<LabelFile>& files, const std::string& names) {
  Annotations annotations;
  annotations.normalised = true;
  annotations.identity = names.empty() ? Annotations::Identity::order : Annotations::Identity::ordered_names;
  std::vector<std::string>& categories = annotations.categories;
  if (!names.empty()) categories = load::read_labels(names);
  for (const LabelFile& file : files) {
    AnnotatedImage& image = annotations.images.emplace_back();
    image.path = file.image;
    std::istringstream lines(file.labels.empty() ? "" : read_text(file.labels));  // no file: no objects
    int line_number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++line_number;
      if (line.empty()) continue;
      const std::string place = fmt::format("{}:{}", file.labels, line_number);
      const std::vector<double> numbers = numbers_of(line, place);
      if (numbers.empty()) continue;
      const std::size_t class_id = image.objects.emplace_back(object_of(numbers, place)).class_id;
      if (!names.empty() && class_id >= categories.size())
        throw InputError(
            fmt::format("{}: class {} is not among the {} of {}", place, class_id, categories.size(), names));
      while (categories.size() <= class_id) categories.push_back(std::to_string(categories.size()));
    }
  }
  return annotations;
}

}  // namespace saccade::eval
