// One Loss, on .npy files: for tests/e2e/test_gradients.py and benchmarks/opencl_and_gradients.py.
//
// For each STEM in turn, it aims at the features of STEM.target.npy, evaluates STEM.npy, and writes
// STEM.gradient.npy. It prints a line of the loss, and the least milliseconds of its repeats.
#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "base/files.h"
#include "runtime/formats/npy/npy.h"
#include "saccade/loss.h"

namespace {

void evaluate(saccade::Loss& loss, const std::string& stem, const std::string& aim, int repeats) {
  using Clock = std::chrono::steady_clock;
  loss.set_targets(loss.features(saccade::npy::read_npy((aim.empty() ? stem : aim) + ".target.npy")));
  const saccade::FloatTensor input = saccade::npy::read_npy(stem + ".npy");
  saccade::LossAndGradient result;
  double least_ms = INFINITY;
  for (int i = 0; i < repeats; ++i) {
    const Clock::time_point start = Clock::now();
    result = loss.evaluate(input);
    least_ms = std::min(least_ms, std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  saccade::write_file(stem + ".gradient.npy", saccade::npy::encode_npy(result.gradient));
  std::printf("%.9g %.3f\n", result.loss, least_ms);
}

}  // namespace

int main(int argc, char** argv) try {
  saccade::ModelOptions options;
  std::vector<std::tuple<std::string, float, bool>> given;
  std::vector<std::string> stems;
  std::string aim;
  int repeats = 1;
  CLI::App app;
  app.add_option("--model", options.model);
  app.add_option("--backend", options.backend);
  app.add_option("--precision", options.precision);
  app.add_option("--term", given, "TENSOR WEIGHT GRAM");
  app.add_option("--stems", stems);
  app.add_option("--aim", aim, "The stem of every target, in place of each input's own");
  app.add_option("--repeats", repeats);
  CLI11_PARSE(app, argc, argv);

  std::vector<saccade::LossTerm> terms;
  terms.reserve(given.size());
  for (const auto& [tensor, weight, gram] : given) terms.push_back({tensor, weight, gram});
  saccade::Loss loss(options, terms);
  for (const std::string& stem : stems) evaluate(loss, stem, aim, repeats);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return dynamic_cast<const saccade::InputError*>(&error) != nullptr ? 2 : 1;
}
