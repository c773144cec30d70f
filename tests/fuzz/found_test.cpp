// Replays what the fuzzers have found: found/PARSER/NAME once crashed that parser, or got a wrong kind of
// error.
#include <doctest/doctest.h>

#include <filesystem>

#include "base/files.h"
#include "tests/fuzz/targets.h"

TEST_CASE("inputs that once were faults are taken or refused") {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fuzz/found")) {
    if (entry.is_directory()) continue;
    const std::string path = entry.path();
    INFO(path);
    CHECK_NOTHROW(
        saccade::fuzz::parsers().at(entry.path().parent_path().filename())(saccade::read_file(path)));
    ++count;
  }
  CHECK(count > 0);
}
