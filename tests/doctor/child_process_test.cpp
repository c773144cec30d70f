#include "pipelines/doctor/child_process.h"

#include <cstdlib>

#include "tests/support/support.h"

namespace saccade::doctor {
namespace {

ChildResult run_script(const std::string& script, int seconds = 60) {
  return run_child({"-c", script}, std::chrono::seconds(seconds), "/bin/sh");
}

TEST_CASE("a child gives its output, or how it ended and its last words") {
  const ChildResult good = run_script("echo passed; echo noise >&2");
  CHECK(good.output == "passed");
  CHECK(good.failure.empty());
  setenv("HOME", "/home/someone", 1);
  CHECK(run_script("echo first >&2; echo no $HOME/file >&2; exit 3").failure ==
        "it exited with 3 after \"no ~/file\"");
  CHECK(run_script("kill -KILL $$").failure == "it died of signal 9");
  CHECK(!run_script("kill -KILL $$").interrupted);
  CHECK(run_script("kill -TERM $$").interrupted);
}

TEST_CASE("a child that hangs is killed at its time limit") {
  const ChildResult hung = run_script("exec sleep 600", 1);
  CHECK(hung.failure == "it did not finish in 1 s");
  CHECK(!hung.interrupted);
}

}  // namespace
}  // namespace saccade::doctor
