#include "runtime/tracking/mot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/files.h"
#include "base/problems.h"
#include "base/text.h"
#include "runtime/tracking/tracker.h"

namespace saccade::tracking {
namespace {

constexpr std::int64_t kMaxBytes = std::int64_t{256} << 20;
constexpr std::size_t kMaxBoxesInFrame = 2000;
constexpr int kMostHeadings = 20;  ///< Lines above the first row.
constexpr double kMaxFrame = 1e9;
constexpr double kMaxMagnitude = 1e7;
constexpr double kEmptyStep = 0.5;  ///< Seconds.
constexpr int kMostEmptySteps = 2000;

enum Column { frame_number, id, left, top, width, height, confidence, column_count };
constexpr const char* kColumnNames[] = {"frame", "id", "left", "top", "width", "height", "score"};
constexpr std::string_view kBlanks = " \t";

/// Takes `text` up to the first of `ends`, and that character too.
std::string_view take(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

std::string_view unindented(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(kBlanks)));
}

/// A spreadsheet may quote it, and one that separates with semicolons may write a decimal comma.
double parse_cell(std::string_view cell, int column) {
  std::string text(cell);
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  std::replace(text.begin(), text.end(), ',', '.');
  if (const std::optional<double> number = parse_number(text)) return *number;
  throw InputError(fmt::format("the {} is not a number: '{}'", kColumnNames[column],
                               printable(std::string(cell.substr(0, 40)))));
}

/// Such as a spreadsheet's row of empty cells.
bool is_blank(std::string_view line) { return line.find_first_not_of(" \t,;\"") == std::string_view::npos; }

/// Whether a line above the first row is meant for a row, rather than a title, a header or `sep=;`.
bool has_a_rows_numbers(std::string_view line) {
  int numbers = 0;
  while (!line.empty()) numbers += parse_number(std::string(take(line, " \t,;\""))) ? 1 : 0;
  return numbers >= column_count - 2;
}

std::array<double, column_count> parse_row(std::string_view line) {
  const auto has = [&](char c) { return line.find(c) != std::string_view::npos; };
  const std::string_view separators = has(';') ? ";" : has(',') ? "," : kBlanks;
  std::array<double, column_count> row{};
  for (int column = 0; column < column_count; ++column) {
    line = unindented(line);
    if (line.empty())
      throw InputError(fmt::format("expected frame,id,left,top,width,height,score, but it ends before the {}",
                                   kColumnNames[column]));
    const double number = row[column] = parse_cell(take(line, separators), column);
    if (column > id && std::abs(number) > kMaxMagnitude)
      throw InputError(
          fmt::format("the {} is {}, past the limit of {}", kColumnNames[column], number, kMaxMagnitude));
  }
  const double frame = row[frame_number];
  if (frame < 0 || frame > kMaxFrame || frame != std::floor(frame))
    throw InputError(
        fmt::format("the frame is {}, and must be a whole number from 0 to {}", frame, kMaxFrame));
  if (row[width] < 0 || row[height] < 0) throw InputError("the box has a negative size");
  return row;
}

void add_row(std::string_view line, MotDetections& frames) {
  const auto row = parse_row(line);
  Detections& boxes = frames[static_cast<std::int64_t>(row[frame_number])];
  if (boxes.size() == kMaxBoxesInFrame)
    throw InputError(fmt::format("frame {} has more than {} boxes", row[frame_number], kMaxBoxesInFrame));
  const auto narrow = [](double value) { return static_cast<float>(value); };
  // The format writes -1 for a value that is not known.
  boxes.push_back({0, row[confidence] == -1 ? 1 : narrow(row[confidence]), narrow(row[left]),
                   narrow(row[top]), narrow(row[left] + row[width]), narrow(row[top] + row[height])});
}

}  // namespace

MotDetections read_mot(const std::string& path) {
  const std::string text = read_text(path, kMaxBytes);
  MotDetections frames;
  int headings = 0;
  bool has_header = false;
  std::string first_heading;  // What is wrong with it, if no rows follow.
  std::string_view rest = text;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    std::string_view line = take(rest, "\n");
    line = unindented(take(line, "#"));
    if (is_blank(line)) continue;
    try {
      add_row(line, frames);
    } catch (const InputError& error) {
      const std::string message = fmt::format("{}:{}: {}", path, number, error.what());
      if (!frames.empty() || has_a_rows_numbers(line)) throw InputError(message);
      if (first_heading.empty()) first_heading = message;
      if (++headings > kMostHeadings) throw InputError(first_heading);
      has_header = has_header || lower_case(std::string(line)).find("frame") != std::string::npos;
    }
  }
  if (frames.empty() && headings > 0 && !has_header) throw InputError(first_heading);
  return frames;
}

std::string track_mot(const MotDetections& frames, double fps, float score) {
  Tracker tracker;
  std::vector<std::pair<std::int64_t, Sighting>> rows;
  std::set<std::int64_t> confirmed;
  double previous = 0;
  for (const auto& [number, detections] : frames) {
    // A frame with no rows was either dropped or empty. A long run of them is read as empty, not as an
    // outage.
    const double now = static_cast<double>(number) / fps;
    if (now - previous > std::max(1.0, 1.5 / fps))
      for (int i = 1; i <= kMostEmptySteps && !tracker.empty() && previous + kEmptyStep * i < now; ++i)
        tracker.update(previous + kEmptyStep * i, {}, score);
    previous = now;
    for (const Sighting& sighting : tracker.update(now, detections, score).sightings) {
      rows.emplace_back(number, sighting);
      if (sighting.confirmed) confirmed.insert(sighting.track_id);
    }
  }
  std::string text;
  for (const auto& [number, sighting] : rows) {
    if (confirmed.count(sighting.track_id) == 0) continue;
    const Detection& box = sighting.smoothed;
    text += fmt::format("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.3f},-1,-1,-1\n", number, sighting.track_id,
                        box.x1, box.y1, box.x2 - box.x1, box.y2 - box.y1, box.score);
  }
  return text;
}

}  // namespace saccade::tracking
