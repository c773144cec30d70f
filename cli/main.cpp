// Parses the command line, and turns exceptions into exit statuses.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>

#include "base/log.h"
#include "base/problems.h"
#include "cli/support/command.h"
#include "pipelines/sources/common/jetson.h"
#include "runtime/load/option_table.h"

namespace saccade::cli {
namespace {

struct Entry {
  const char* name;
  const char* help;
  void (*define)(Command&);
};

std::multimap<int, Entry>& registry() {
  static std::multimap<int, Entry> entries;
  return entries;
}

/// The arguments, last first as CLI11 takes them. `help [COMMAND]` becomes `[COMMAND] --help`. A mistyped
/// command is refused here, since CLI11 would say only that one is required.
std::vector<std::string> words_of(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc), names;
  if (words.empty() || words.front() == "help") {
    words.emplace_back("--help");
    if (argc > 1) words.erase(words.begin());
  }
  for (const auto& entry : registry()) names.emplace_back(entry.second.name);
  const auto command =
      std::find_if(words.begin(), words.end(), [](const std::string& word) { return word[0] != '-'; });
  if (command != words.end() && std::find(names.begin(), names.end(), *command) == names.end())
    throw InputError(fmt::format("there is no command '{}': {}", *command, suggestion(*command, names)));
  return {words.rbegin(), words.rend()};
}

/// CLI11 would read 010 as octal.
std::string without_leading_zeros(std::string number) {
  while (number.size() > 1 && number[0] == '0') number.erase(0, 1);
  return number;
}

template <class Value>
CLI::Option* add_option(CLI::App& app, const std::string& name, Value& value, const std::string& help) {
  CLI::Option* option = app.add_option(name, value, help);
  if (std::is_same_v<Value, int> || std::is_same_v<Value, std::optional<int>>)
    option->transform(without_leading_zeros);
  return option;
}

/// What stands for an option's value in --help. Bash completion reads the choices from it.
std::string placeholder_of(const load::Option& option) {
  if (const auto* choice = std::get_if<load::rule::Choice>(&option.rule))
    return fmt::format("{{{}}}", fmt::join(choice->names, ","));
  if (std::holds_alternative<load::rule::File>(option.rule)) return "FILE";
  if (std::holds_alternative<load::rule::Size>(option.rule)) return "WxH";
  return option.is_list() ? "A,B,C" : "N";
}

}  // namespace

Registration::Registration(int order, const char* name, const char* help, void (*define)(Command&)) {
  registry().emplace(order, Entry{name, help, define});
}

Command Command::subcommand(const std::string& name, const std::string& help) {
  app_.require_subcommand(1);
  return Command(*app_.add_subcommand(name, help)->fallthrough(), status_);
}

void Command::option(const std::string& name, Target target, const std::string& help, Need need) {
  std::visit(
      [&](auto* value) {
        using Value = std::remove_pointer_t<decltype(value)>;
        CLI::Option* added = nullptr;
        if constexpr (std::is_same_v<Value, bool>)
          added = app_.add_flag(name, *value, help);
        else
          added = add_option(app_, name, *value, help);
        if (std::is_same_v<Value, std::vector<std::string>> && name[0] == '-') added->allow_extra_args(false);
        added->required(need == required);
      },
      target);
}

void Command::list_option(const std::string& name, std::vector<std::string>& words, const std::string& help) {
  app_.add_option(name, words, help);
}

void Command::model_options(ModelOptions& options) {
  for (const load::Option& option : load::option_table()) {
    const std::string flag = fmt::format("{}--{}", option.names_the_model() ? "-m," : "", option.name);
    const auto set = [&option, &options](const std::vector<std::string>& texts) {
      option.set(texts, options);
      return true;
    };
    CLI::Option* added = app_.add_option(flag, CLI::callback_t(set), option.help);
    added->group("Model options")->type_name(placeholder_of(option))->required(option.names_the_model());
    if (option.is_list()) added->delimiter(',')->take_all();
  }
}

void Command::run(std::function<int()> action) {
  app_.callback([&status = status_, action = std::move(action)] { status = action(); });
}

}  // namespace saccade::cli

int main(int argc, char** argv) {
  using namespace saccade;
  sources::prepare_for_jetson();
  CLI::App app("Object detection for Jetson and other edge machines", "saccade");
  int status = 0;
  std::signal(SIGXFSZ, SIG_IGN);  // Past `ulimit -f` a write then fails, and its remains are cleared away.
  try {
    app.set_version_flag("--version", "saccade " SACCADE_VERSION);
    app.add_flag_callback(
        "-v,--verbose", [] { log::set_level(log::Level::debug); }, "Log more");
    app.add_flag_callback(
        "-q,--quiet", [] { log::set_level(log::Level::warning); }, "Log only problems");
    cli::Command root(app, status);
    for (const auto& entry : cli::registry()) {
      cli::Command command = root.subcommand(entry.second.name, entry.second.help);
      entry.second.define(command);
    }
    app.parse(cli::words_of(argc, argv));
    if (std::fflush(stdout) != 0 && errno != EPIPE)
      throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
    return status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 && argc > 1 ? 0 : 2;
  } catch (const InputError& error) {
    log::error("{}", error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    log::error("out of memory");
    return 1;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return 1;
  }
}
