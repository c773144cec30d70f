// The mistakes in a configuration, gathered so that all are reported at once.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace saccade {

class Problems {
 public:
  /// The line of a key that is not the file's own.
  static constexpr int kChangedOverHttp = 0;

  explicit Problems(std::string file) : file_(std::move(file)) {}

  const std::string& file() const { return file_; }

  /// Remembers where a key such as "cameras.gate.fps" stands, for the checks that follow parsing.
  void locate(const std::string& key, int line) { lines_[key] = line; }

  /// The same for an entry of a list, which the later checks know only by a `name` such as "output mqtt".
  void call(const std::string& key, const std::string& name) { keys_.emplace(name, key); }
  const std::string& key_of(const std::string& name) const { return keys_.at(name); }

  void add(int line, const std::string& key, const std::string& message);
  /// At the line of `key`, or of the nearest key round it that the file has.
  void add(const std::string& key, const std::string& message);

  /// Whether there is one at `key` or inside it.
  bool any_at(const std::string& key) const;

  /// Throws one InputError that has a line for each mistake, in the file's order.
  void throw_if_any() const;

 private:
  struct Problem {
    int line;
    std::string key, message;
  };

  std::string file_;
  std::map<std::string, int> lines_;
  std::map<std::string, std::string> keys_;
  std::vector<Problem> problems_;
};

/// "did you mean 'X'?" for the choice nearest to `word`; where none is near, a list of the choices.
std::string suggestion(const std::string& word, const std::vector<std::string>& choices);

/// `text` with its control characters as escapes, so that it stays on one line of a log or a table.
std::string printable(const std::string& text);

}  // namespace saccade
