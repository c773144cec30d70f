#include "hal/harness/harness.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <map>

#include "hal/backends/host/launch.h"
#include "hal/harness/case.h"
#include "saccade/error.h"

namespace saccade::hal::harness {
namespace {

struct Family {
  const char* name;
  void (*draw)(Draft&);
  Type needs = Type::f32;
};

template <void (*draw)(Draft&, Type), Type type>
constexpr Family typed(const char* name) {
  return {name, [](Draft& draft) { draw(draft, type); }, type};
}

const Family kFamilies[] = {
    typed<draw_conv, Type::f32>("conv_f32"),
    typed<draw_conv, Type::f16>("conv_f16"),
    typed<draw_conv, Type::i8>("conv_i8"),
    {"conv_b1", draw_binary_conv},
    typed<draw_depthwise, Type::f32>("depthwise_f32"),
    typed<draw_depthwise, Type::f16>("depthwise_f16"),
    typed<draw_depthwise, Type::i8>("depthwise_i8"),
    typed<draw_first_conv, Type::f32>("first_f32"),
    typed<draw_first_conv, Type::f16>("first_f16"),
    typed<draw_first_conv, Type::i8>("first_i8"),
    typed<draw_chain, Type::f32>("chain_f32"),
    typed<draw_chain, Type::f16>("chain_f16"),
    typed<draw_chain, Type::i8>("chain_i8"),
    {"deconv", draw_deconv},
    {"pool", draw_pool},
    {"pool_gradient", draw_pool_gradient},
    {"resize", draw_resize},
    {"copy", draw_copy},
    {"unary", draw_unary},
    {"binary", draw_binary},
    {"reduce", draw_reduce},
    {"softmax", draw_softmax},
    {"matmul", draw_matmul},
    {"gather", draw_gather},
    {"top_k", draw_top_k},
    {"lrn", draw_response_norm},
    {"grid_sample", draw_grid_sample},
    {"layer_norm", draw_layer_norm},
    {"attention", draw_attention},
    {"deformable", draw_deformable_attention},
    {"preprocess", draw_preprocess},
    {"detect", draw_detect},
    {"fused_i8", draw_fused, Type::i8},
    {"lean_i8", draw_lean, Type::i8},
    {"stem_i8", draw_stem, Type::i8},
    {"winograd_f16", draw_winograd, Type::f16},
    {"tailed_i8", draw_tailed, Type::i8},
    {"doubled_i8", draw_doubled, Type::i8},
    {"frame_stem_i8", draw_frame_stem, Type::i8},
    {"head_i8", draw_head_layers, Type::i8},
    {"extras", draw_extras},
    {"extras_i8", draw_head_layers_with_extras, Type::i8},
};

struct Solved {
  Case test;
  Outcome wanted;
  std::exception_ptr failure;
};

Solved solve(const Family& family, int seed) {
  Solved solved;
  try {
    Draft draft(seed);
    family.draw(draft);
    solved.test = draft.finish();
    const auto reference = make_backend({"reference"});
    const auto executable = reference->compile(solved.test.program, solved.test.options);
    solved.wanted = execute(solved.test, *reference, *executable, false);
  } catch (...) {
    solved.failure = std::current_exception();
  }
  return solved;
}

/// Returns false when the device can run nothing more.
bool check_case(const Solved& solved, int seed, Backend& backend, FamilyReport& report) {
  if (solved.failure) std::rethrow_exception(solved.failure);
  const std::vector<Operation>& operations = solved.test.program.operations;
  const auto supported = [&](const Operation& operation) { return backend.supports(operation); };
  if (!std::all_of(operations.begin(), operations.end(), supported)) return true;
  std::string kernels, fault;
  bool alive = true;
  try {
    const auto executable = backend.compile(solved.test.program, solved.test.options);
    for (const Step& step : executable->steps()) {
      report.kernels.insert(step.kernel);
      kernels += " " + step.kernel;
    }
    fault = compare(solved.test, solved.wanted, execute(solved.test, backend, *executable, seed % 3 == 0));
  } catch (const Error& error) {
    fault = error.what();
    alive = dynamic_cast<const DeviceError*>(&error) == nullptr;
  }
  ++report.configurations;
  if (!fault.empty())
    report.failures.push_back(
        fmt::format("{} seed {} on{}: {}; {}", report.family, seed, kernels, fault, describe(solved.test)));
  return alive;
}

/// The same GPU with a small board's few multiprocessors, on which a block takes many tiles of a small map.
BackendChoice narrowed(BackendChoice choice) {
  if (choice.gpu && choice.gpu->multiprocessors > 2) choice.gpu->multiprocessors = 2;
  return choice;
}

}  // namespace

struct Harness::Cache {
  std::map<const Family*, std::vector<Solved>> solved;
};

Harness::Harness(HarnessOptions options) : options_(std::move(options)), cache_(std::make_unique<Cache>()) {}

Harness::~Harness() = default;

std::vector<FamilyReport> Harness::check(const BackendChoice& choice) {
  const std::unique_ptr<Backend> backends[] = {make_backend(choice), make_backend(narrowed(choice))};
  host::ThreadPool pool(host::usable_cores());
  std::vector<FamilyReport> reports;
  for (const Family& family : kFamilies) {
    if (std::string(family.name).find(options_.families) == std::string::npos) continue;
    FamilyReport& report = reports.emplace_back(FamilyReport{family.name});
    if ((family.needs == Type::i8 && !choice.int8) || (family.needs == Type::f16 && !choice.fp16)) continue;
    std::vector<Solved>& solved = cache_->solved[&family];
    if (solved.empty()) {
      solved.resize(options_.configurations);
      pool.run(options_.configurations, [&](std::int64_t i, int /*thread*/) {
        solved[i] = solve(family, options_.first_seed + static_cast<int>(i));
      });
    }
    for (int i = 0; i < options_.configurations; ++i) {
      const int seed = options_.first_seed + i;
      if (!check_case(solved[i], seed, *backends[Random(seed).bits() % 2], report)) return reports;
    }
  }
  return reports;
}

}  // namespace saccade::hal::harness
