#include "base/problems.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/text.h"
#include "saccade/error.h"

namespace saccade {
namespace {

constexpr std::size_t kMaxReported = 200;
constexpr std::size_t kMaxListed = 32;
constexpr std::size_t kMaxCompared = 64;

/// Insertions, deletions, changes and swaps of neighbours. Case, and the kind of separator, do not count.
std::size_t edit_distance(std::string a, std::string b) {
  for (std::string* text : {&a, &b}) {
    text->resize(std::min(text->size(), kMaxCompared));
    *text = lower_case(*text);
    std::replace_if(
        text->begin(), text->end(), [](char c) { return c == '-' || c == ' '; }, '_');
  }
  std::size_t cost[kMaxCompared + 1][kMaxCompared + 1];
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

void Problems::add(int line, const std::string& key, const std::string& message) {
  problems_.push_back({line, key, message});
}

void Problems::add(const std::string& key, const std::string& message) {
  std::string place = key;
  while (lines_.count(place) == 0 && place.find_last_of(".[") != std::string::npos)
    place.erase(place.find_last_of(".["));
  const auto found = lines_.find(place);
  add(found != lines_.end() ? found->second : 1, key, message);
}

bool Problems::any_at(const std::string& key) const {
  return std::any_of(problems_.begin(), problems_.end(), [&](const Problem& problem) {
    return problem.key.compare(0, key.size(), key) == 0 &&
           (problem.key.size() == key.size() || problem.key[key.size()] == '.' ||
            problem.key[key.size()] == '[');
  });
}

void Problems::throw_if_any() const {
  if (problems_.empty()) return;
  std::vector<Problem> sorted = problems_;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.line < b.line; });
  sorted.resize(std::min(sorted.size(), kMaxReported));

  std::string report = problems_.size() > 1 ? fmt::format("{} has {} mistakes", file_, problems_.size()) : "";
  for (const Problem& problem : sorted) {
    if (!report.empty()) report += '\n';
    const std::string key = problem.key.empty() ? "" : problem.key + ": ";
    const std::string place =
        problem.line == kChangedOverHttp ? ", as changed over HTTP" : fmt::format(":{}", problem.line);
    report += printable(fmt::format("{}{}: {}{}", file_, place, key, problem.message));
  }
  throw InputError(report);
}

std::string suggestion(const std::string& word, const std::vector<std::string>& choices) {
  const std::string* nearest = nullptr;
  std::size_t least = std::min(word.size(), kMaxCompared) / 4 + 2;
  for (const std::string& choice : choices) {
    const std::size_t distance = edit_distance(word, choice);
    if (distance < least) least = distance, nearest = &choice;
  }
  if (nearest != nullptr) return fmt::format("did you mean '{}'?", *nearest);
  return choices.empty() ? "there are none" : "the choices are " + join_first(choices, kMaxListed);
}

std::string printable(const std::string& text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n')
      result += "\\n";
    else if (byte < 0x20 || byte == 0x7F)
      result += fmt::format("\\x{:02x}", byte);
    else
      result += c;
  }
  return result;
}

}  // namespace saccade
