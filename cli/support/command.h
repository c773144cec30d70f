// How a subcommand describes itself. CLI11 stays behind this header, since it is slow to compile.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "saccade/detector.h"

namespace CLI {
class App;
}

namespace saccade::cli {

class Command {
 public:
  enum Need { optional, required };
  using Target = std::variant<bool*, int*, double*, std::string*, std::optional<int>*, std::optional<float>*,
                              std::vector<std::string>*>;

  explicit Command(CLI::App& app, int& status) : app_(app), status_(status) {}

  Command subcommand(const std::string& name, const std::string& help);

  /// `name` is "--flag", "-o,--output" or a POSITIONAL. A `bool` is a switch. A list is repeated, as a flag;
  /// as a positional it takes the remaining words.
  void option(const std::string& name, Target target, const std::string& help, Need need = optional);

  /// A flag that takes every word up to the next flag, for a command that has no positional.
  void list_option(const std::string& name, std::vector<std::string>& words, const std::string& help);

  /// --model and the options that go with it.
  void model_options(ModelOptions& options);

  /// `action` returns the exit status. An InputError from it is exit 2, and any other exception exit 1.
  void run(std::function<int()> action);

 private:
  CLI::App& app_;
  int& status_;
};

/// Each subcommand's file defines one of these, at namespace scope. `order` is its place in --help.
struct Registration {
  Registration(int order, const char* name, const char* help, void (*define)(Command&));
};

}  // namespace saccade::cli
