// The syntax of Darknet's .cfg files.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace saccade::darknet {

/// A bracketed name and the keys under it. The readers throw InputError, naming the line, for a bad value.
class Section {
 public:
  Section(std::string type, int line) : type_(std::move(type)), line_(line) {}

  /// Without brackets, and with aliases resolved: "conv" for [convolutional].
  const std::string& type() const { return type_; }
  int line() const { return line_; }

  /// The first of duplicates wins, as in Darknet.
  void set(const std::string& key, const std::string& value, int line);

  /// Refuses a key that is there only in capitals: Darknet would ignore it, which its author may not have
  /// known.
  bool has(const std::string& key) const;
  bool flag(const std::string& key) const { return integer(key, 0) != 0; }
  std::string text(const std::string& key, const std::string& otherwise) const;
  float number(const std::string& key, float otherwise) const;
  int integer(const std::string& key, int otherwise) const;
  /// An integer of at least `least`.
  int count(const std::string& key, int otherwise, int least = 1) const;
  /// A count of channels, which has a limit of its own.
  int channels(const std::string& key, int otherwise) const;
  /// Empty when the key is absent.
  std::vector<float> numbers(const std::string& key) const;
  std::vector<int> integers(const std::string& key) const;

 private:
  struct Entry {
    std::string value;
    int line;
  };
  [[noreturn]] void refuse(const std::string& key, const std::string& expected) const;

  std::string type_;
  int line_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, int> miscased_;  ///< The lines of keys with capitals, by their lower case.
};

/// [net], and then a section for each layer. Its errors name the line but not the file.
std::vector<Section> parse_cfg(const std::string& text);

}  // namespace saccade::darknet
