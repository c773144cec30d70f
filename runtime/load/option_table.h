// The model options, each described once. The command line, cards, the configuration, the library's checks
// and the reload all go by this table. To add one, give ModelOptions a member and the table a row, and use
// it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "saccade/detector.h"

namespace saccade::load {

/// The kinds of option. Each names its member of ModelOptions, and says what that may hold.
namespace rule {

/// A path, which starts at the folder of the file that gives it.
struct File {
  std::string ModelOptions::*member;
  bool (*is_name)(const std::string& text) = nullptr;  ///< For words that stand for no path, such as "coco".
};

/// Written in any case.
struct Choice {
  std::string ModelOptions::*member;
  std::vector<std::string> names;
};

struct Integer {
  std::optional<int> ModelOptions::*member;
  int least, most;
};

struct Number {
  std::optional<float> ModelOptions::*member;
  float least, most;
};

/// WxH, or one number for a square.
struct Size {
  std::string ModelOptions::*member;
};

struct Names {
  std::vector<std::string> ModelOptions::*member;
};

/// One number for all three channels, or one for each.
struct ChannelNumbers {
  std::vector<float> ModelOptions::*member;
  bool may_be_zero;
};

}  // namespace rule

struct Option {
  const char* name;  ///< The flag's.
  const char* help;
  std::variant<rule::File, rule::Choice, rule::Integer, rule::Number, rule::Size, rule::Names,
               rule::ChannelNumbers>
      rule;

  /// Whether it is the model itself: the one option that is required.
  bool names_the_model() const;
  /// Its key in a card or a configuration.
  std::string key() const { return names_the_model() ? "path" : name; }
  bool is_list() const;
  /// As "a whole number from 0 to 255".
  std::string allowed() const;

  /// Sets its member from what was written: one text, or a list's. Returns false, and sets nothing, where
  /// that is not allowed.
  bool read(const std::vector<std::string>& texts, ModelOptions& options) const;
  /// `read`; or an InputError with the option, what is allowed and what was written.
  void set(const std::vector<std::string>& texts, ModelOptions& options) const;
};

const std::vector<Option>& option_table();

/// Throws InputError for a member that its option does not allow.
void check_options(const ModelOptions& options);

/// `options`, with what it leaves empty taken from `card`, and the card's model.
ModelOptions over(ModelOptions options, const ModelOptions& card);

bool same_options(const ModelOptions& a, const ModelOptions& b);

/// Width and height from "640x480", or from "640" for a square. Empty for anything else.
std::optional<std::pair<int, int>> parse_size(const std::string& text);

}  // namespace saccade::load
