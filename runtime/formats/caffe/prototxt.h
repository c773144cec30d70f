// Protobuf's text format, read without a schema. Caffe's forks give the same field numbers different meanings
// and each adds fields of its own, but the names that matter are the same in all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace saccade::caffe {

/// A field, which holds either a scalar or more fields. The readers throw InputError, naming the line, for a
/// value of the wrong kind. Of a field given twice they take the last.
struct Message {
  std::string name;
  int line = 0;
  std::string scalar;
  std::vector<Message> fields;

  bool has(std::string_view field) const { return !all(field).empty(); }
  std::vector<const Message*> all(std::string_view field) const;
  /// An empty message when the field is absent, so that defaults apply.
  const Message& operator[](std::string_view field) const;

  std::string text(std::string_view field, const std::string& otherwise = "") const;
  bool flag(std::string_view field, bool otherwise) const;
  float number(std::string_view field, float otherwise) const;
  int integer(std::string_view field, int otherwise) const;
  /// An enum's value, written by name or by number, as its index in `names`.
  int choice(std::string_view field, const std::vector<std::string_view>& names, int otherwise) const;

  std::vector<std::string> texts(std::string_view field) const;
  std::vector<float> numbers(std::string_view field) const;
  std::vector<int> integers(std::string_view field) const;
};

/// Its errors name the line but not the file.
Message parse_prototxt(std::string_view text);

}  // namespace saccade::caffe
