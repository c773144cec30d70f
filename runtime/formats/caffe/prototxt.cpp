#include "runtime/formats/caffe/prototxt.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/join.h"
#include "saccade/error.h"

namespace saccade::caffe {
namespace {

constexpr int kMaxNesting = 32;
constexpr int kMaxFields = 1000000;
constexpr std::size_t kMaxFieldsInBlock = 4096;
constexpr std::size_t kMaxWordBytes = 128;
constexpr std::size_t kMaxStringBytes = 4096;

[[noreturn]] void refuse(const Message& field, const std::string& expected) {
  throw InputError(
      fmt::format("line {}: {}: '{:.60}' should be {}", field.line, field.name, field.scalar, expected));
}

double to_number(const Message& field) {
  std::string_view text = field.scalar;
  if (text.size() > 1 && (text.back() == 'f' || text.back() == 'F') && text[1] != 'x') text.remove_suffix(1);
  const auto value = parse_number(text);
  if (!value || std::abs(*value) > 3e38) refuse(field, "a number");
  return *value;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  void read_fields(Message& message, char closer, int depth) {
    if (depth > kMaxNesting) fail(fmt::format("blocks are nested more than {} deep", kMaxNesting));
    while (closer == '\0' ? !at_end() : !accept(closer)) {
      if (at_end()) fail(fmt::format("the file ends inside the {} of line {}", message.name, message.line));
      const Message field{word("a field's name"), line_};
      const bool colon = accept(':');
      if (!accept('[')) {
        read_value(message, field, colon, depth);
      } else {
        while (!accept(']')) {
          read_value(message, field, true, depth);
          accept(',');
        }
      }
      if (!accept(',')) accept(';');
    }
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(fmt::format("line {}: {}", line_, cause));
  }

  /// Passes over blanks and comments.
  bool at_end() {
    for (bool comment = false; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      line_ += c == '\n' ? 1 : 0;
      comment = c == '#' || (comment && c != '\n');
      if (!comment && c != ' ' && (c < '\t' || c > '\r')) return false;
    }
    return true;
  }

  bool accept(char c) {
    if (at_end() || text_[at_] != c) return false;
    ++at_;
    return true;
  }

  std::string word(const char* expected) {
    const auto is_part = [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
             c == '.' || c == '+' || c == '-';
    };
    at_end();
    const std::size_t start = at_;
    while (at_ < text_.size() && is_part(text_[at_])) ++at_;
    if (at_ == start) fail(fmt::format("{} should be here, so this is not a valid .prototxt", expected));
    if (at_ - start > kMaxWordBytes) fail(fmt::format("a word is over the limit of {} bytes", kMaxWordBytes));
    return std::string(text_.substr(start, at_ - start));
  }

  /// The character that the escape after a backslash stands for.
  char escaped() {
    int code = 0, digits = 0;
    for (; digits < 3 && at_ < text_.size() && text_[at_] >= '0' && text_[at_] <= '7'; ++digits) {
      code = code * 8 + (text_[at_++] - '0');
    }
    if (digits > 0 || at_ == text_.size()) return static_cast<char>(code);
    const char c = text_[at_++];
    return c == 'n' ? '\n' : c == 't' ? '\t' : c;
  }

  std::string scalar() {
    if (at_end() || (text_[at_] != '"' && text_[at_] != '\'')) return word("a value");
    std::string value;
    while (!at_end() && (text_[at_] == '"' || text_[at_] == '\'')) {  // Adjacent strings are one.
      const char quote = text_[at_++];
      while (at_ < text_.size() && text_[at_] != quote && text_[at_] != '\n') {
        const char c = text_[at_++];
        value += c == '\\' ? escaped() : c;
      }
      if (at_ == text_.size() || text_[at_++] != quote) fail("a string is not closed");
    }
    if (value.size() > kMaxStringBytes)
      fail(fmt::format("a string is over the limit of {} bytes", kMaxStringBytes));
    return value;
  }

  void read_value(Message& message, Message field, bool colon, int depth) {
    if (++count_ > kMaxFields) fail(fmt::format("the file has more than {} fields", kMaxFields));
    if (depth > 0 && message.fields.size() == kMaxFieldsInBlock)
      fail(fmt::format("a block is over the limit of {} fields", kMaxFieldsInBlock));
    if (accept('{')) {
      read_fields(field, '}', depth + 1);
    } else if (accept('<')) {
      read_fields(field, '>', depth + 1);
    } else if (colon) {
      field.scalar = scalar();
    } else {
      fail(fmt::format("':' or '{{' should follow '{:.60}', so this is not a valid .prototxt", field.name));
    }
    message.fields.push_back(std::move(field));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  int line_ = 1;
  int count_ = 0;
};

}  // namespace

std::vector<const Message*> Message::all(std::string_view field) const {
  std::vector<const Message*> found;
  for (const Message& child : fields) {
    if (child.name == field) found.push_back(&child);
  }
  return found;
}

const Message& Message::operator[](std::string_view field) const {
  static const Message kAbsent;
  const std::vector<const Message*> found = all(field);
  return found.empty() ? kAbsent : *found.back();
}

std::string Message::text(std::string_view field, const std::string& otherwise) const {
  return has(field) ? (*this)[field].scalar : otherwise;
}

bool Message::flag(std::string_view field, bool otherwise) const {
  if (!has(field)) return otherwise;
  const std::string& value = (*this)[field].scalar;
  if (value == "true" || value == "True" || value == "t" || value == "1") return true;
  if (value == "false" || value == "False" || value == "f" || value == "0") return false;
  refuse((*this)[field], "true or false");
}

float Message::number(std::string_view field, float otherwise) const {
  return has(field) ? numbers(field).back() : otherwise;
}

int Message::integer(std::string_view field, int otherwise) const {
  return has(field) ? integers(field).back() : otherwise;
}

int Message::choice(std::string_view field, const std::vector<std::string_view>& names, int otherwise) const {
  if (!has(field)) return otherwise;
  const std::string& value = (*this)[field].scalar;
  std::vector<std::string> known;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;  // a number that the enum skips
    if (value == names[i] || value == std::to_string(i)) return static_cast<int>(i);
    known.emplace_back(names[i]);
  }
  refuse((*this)[field], "one of " + join(known));
}

std::vector<std::string> Message::texts(std::string_view field) const {
  std::vector<std::string> values;
  for (const Message* child : all(field)) values.push_back(child->scalar);
  return values;
}

std::vector<float> Message::numbers(std::string_view field) const {
  std::vector<float> values;
  for (const Message* child : all(field)) values.push_back(static_cast<float>(to_number(*child)));
  return values;
}

std::vector<int> Message::integers(std::string_view field) const {
  constexpr int kMaxInteger = 1 << 30;
  std::vector<int> values;
  for (const Message* child : all(field)) {
    const double value = to_number(*child);
    if (value != std::floor(value) || std::abs(value) > kMaxInteger) {
      refuse(*child, fmt::format("a whole number of at most {}", kMaxInteger));
    }
    values.push_back(static_cast<int>(value));
  }
  return values;
}

Message parse_prototxt(std::string_view text) {
  Message root;
  Parser(text).read_fields(root, '\0', 0);
  return root;
}

}  // namespace saccade::caffe
