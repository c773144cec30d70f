#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/support/support.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "hal/backends/cuda/entry.h"
#include "saccade/error.h"

namespace saccade::test {
namespace {

/// Prints a line for each case, so that skipped ones are named and scripts/test can count them all.
struct Outcomes : doctest::IReporter {
  explicit Outcomes(const doctest::ContextOptions& options) : out(*options.cout) {}

  void test_case_start(const doctest::TestCaseData& test) override { name = test.m_name; }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    out << (stats.failure_flags == 0 ? "PASSED " : "FAILED ") << name << std::endl;
  }
  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (test.m_skip) out << "SKIPPED " << test.m_name << std::endl;
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData&) override {}
  void log_message(const doctest::MessageData&) override {}

  std::ostream& out;
  std::string name;
};

REGISTER_LISTENER("outcomes", 1, Outcomes);

std::map<std::string, int>& gpu_needs() {
  static std::map<std::string, int> needs;
  return needs;
}

/// A GPU for which this build has no code is a failure, not a reason to skip.
void skip_what_the_gpu_cannot_run() {
  if (gpu_needs().empty()) return;
  const std::optional<hal::Gpu> gpu = hal::cuda::query_gpu(0).gpu;
  using namespace doctest;  // its versions keep the list in one or the other of these
  using namespace doctest::detail;
  for (const TestCase& test : getRegisteredTests()) {
    const auto need = gpu_needs().find(test.m_name);
    if (need != gpu_needs().end() && (!gpu || (gpu->code_sm != 0 && gpu->code_sm < need->second)))
      const_cast<TestCase&>(test).m_skip = true;
  }
}

}  // namespace

doctest::skip needs_data() { return {std::getenv("SACCADE_TEST_DATA") == nullptr}; }

void NeedsGpu::fill(doctest::detail::TestCase& test) const { gpu_needs()[test.m_name] = sm; }

std::string data(const std::string& relative) {
  const char* root = std::getenv("SACCADE_TEST_DATA");
  return std::string(root != nullptr ? root : "") + "/" + relative;
}

std::string input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

Scratch::Scratch() : root_((std::filesystem::temp_directory_path() / "saccade-XXXXXX").string()) {
  if (mkdtemp(root_.data()) == nullptr) throw Error("cannot make " + root_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

}  // namespace saccade::test

int main(int argc, char** argv) {
  saccade::test::skip_what_the_gpu_cannot_run();
  return doctest::Context(argc, argv).run();
}
