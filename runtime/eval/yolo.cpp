// YOLO's labels: a line for each object, with its class and then numbers in fractions of the image's sides.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/files.h"
#include "base/log.h"
#include "runtime/eval/formats.h"
#include "runtime/eval/yolo_layout.h"
#include "runtime/graph/head.h"

namespace saccade::eval {
namespace {

constexpr std::size_t kBoxNumbers = 5;  ///< A class, a centre and a size.

struct Line {
  std::string place;
  std::size_t image;
  std::vector<double> numbers;
};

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

std::vector<Line> lines_of(const std::vector<LabelFile>& files) {
  std::vector<Line> lines;
  for (std::size_t image = 0; image < files.size(); ++image) {
    const std::string& path = files[image].labels;
    std::istringstream text(path.empty() ? "" : read_text(path));  // no file: no objects
    int line_number = 0;
    for (std::string line; std::getline(text, line);) {
      ++line_number;
      if (line.empty()) continue;
      const std::string place = fmt::format("{}:{}", path, line_number);
      std::vector<double> numbers = numbers_of(line, place);
      if (!numbers.empty()) lines.push_back({place, image, std::move(numbers)});
    }
  }
  return lines;
}

/// Whether the box is followed by x, y and a visibility of 0, 1 or 2, for each keypoint.
bool has_visibilities(const Line& line) {
  const std::vector<double>& numbers = line.numbers;
  for (std::size_t i = kBoxNumbers + 2; i < numbers.size(); i += 3)
    if (numbers[i] != 0 && numbers[i] != 1 && numbers[i] != 2) return false;
  return (numbers.size() - kBoxNumbers) % 3 == 0;
}

/// Whether it begins with a box in the image, and goes on with points in that box or at the origin.
bool has_points_in_its_box(const Line& line) {
  constexpr double kMargin = 0.02;
  const std::vector<double>& numbers = line.numbers;
  const auto fits = [&](std::size_t axis, double point) {
    const double centre = numbers[1 + axis], half = numbers[3 + axis] / 2;
    return std::abs(centre - 0.5) + half < 0.5 + kMargin &&
           (point == 0 || std::abs(point - centre) < half + kMargin);
  };
  for (std::size_t i = kBoxNumbers; i < numbers.size(); ++i)
    if (!fits((i - kBoxNumbers) % 2, numbers[i])) return false;
  return numbers.size() % 2 == 1;
}

/// For a set that does not say. Every object has as many keypoints as the next, which outlines seldom do.
bool look_like_keypoints(const std::vector<Line>& lines) {
  const auto is_as_long = [&](const Line& line) { return line.numbers.size() == lines[0].numbers.size(); };
  if (lines.empty() || lines[0].numbers.size() <= kBoxNumbers ||
      !std::all_of(lines.begin(), lines.end(), is_as_long))
    return false;
  if (std::all_of(lines.begin(), lines.end(), has_visibilities)) return true;
  const auto plausible =
      static_cast<std::size_t>(std::count_if(lines.begin(), lines.end(), has_points_in_its_box));
  if (10 * plausible < 9 * lines.size()) return false;
  throw InputError(
      fmt::format("{}: these labels are ambiguous: a line may be an outline, or a box and its keypoints. Put "
                  "a data.yaml beside "
                  "them with `names:`, and for keypoints with `kpt_shape: [{}, 2]` too",
                  lines[0].place, (lines[0].numbers.size() - kBoxNumbers) / 2));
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

Annotations read_yolo(const std::vector<LabelFile>& files, const std::string& folder) {
  const YoloLayout layout = find_yolo_layout(folder);
  const bool named = !layout.path.empty();
  if (named) log::info("the labels' classes are those of {}", layout.path);
  Annotations annotations;
  annotations.normalised = true;
  annotations.identity = named ? Annotations::Identity::ordered_names : Annotations::Identity::order;
  std::vector<std::string>& categories = annotations.categories = layout.names;
  for (const LabelFile& file : files) annotations.images.push_back({file.image});

  std::vector<Line> lines = lines_of(files);
  const bool keypoints = layout.extras == YoloLayout::Extras::unknown
                             ? look_like_keypoints(lines)
                             : layout.extras == YoloLayout::Extras::keypoints;
  for (Line& line : lines) {
    if (keypoints && line.numbers.size() > kBoxNumbers) line.numbers.resize(kBoxNumbers);
    const std::size_t class_id =
        annotations.images[line.image].objects.emplace_back(object_of(line.numbers, line.place)).class_id;
    if (named && class_id >= categories.size()) {
      throw InputError(fmt::format("{}: class {} is not among the {} of {}", line.place, class_id,
                                   categories.size(), layout.path));
    }
    while (categories.size() <= class_id) categories.push_back(std::to_string(categories.size()));
  }
  return annotations;
}

}  // namespace saccade::eval
