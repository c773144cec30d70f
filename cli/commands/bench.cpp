// saccade bench: how long the whole detector takes.
#include <fmt/core.h>

#include <chrono>
#include <ctime>
#include <nlohmann/json.hpp>

#include "cli/support/model_arguments.h"
#include "cli/support/table.h"
#include "pipelines/batching/stream_bench.h"
#include "pipelines/core/standard_output.h"
#include "runtime/engine/engine.h"
#include "runtime/synthetic/benchmark.h"

namespace saccade::cli::bench_command {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

/// The processor time used so far went on loading the program and its libraries.
const Clock::time_point kProcessStart = Clock::now() - std::chrono::microseconds(std::clock());

struct Arguments : ModelArguments {
  load::OpenOptions open;
  bool layers = false, json = false;
  std::string input, pictures;
  std::optional<int> streams;
  std::optional<float> seconds;
};

Json describe_layers(hal::Executable& executable, const std::vector<Frame>& frames) {
  const std::vector<hal::Step> steps = executable.steps();
  const std::vector<hal::StepTiming> timings = executable.profile(frames);
  const auto batch = static_cast<std::int64_t>(frames.size());
  Json layers = Json::array();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const hal::Step& step = steps[i];
    const hal::StepTiming& timing = timings.at(i);
    const auto each_ms = [&](std::int64_t amount) { return static_cast<double>(amount) / timing.ms; };
    layers.push_back(
        {{"name", step.name},
         {"kernel", step.kernel},
         {"instruction", step.instruction},
         {"ms", rounded(timing.ms)},
         {"tops", rounded(each_ms(2 * step.multiplies * batch) / 1e9)},
         {"gbps", rounded(each_ms(step.activation_bytes * batch + step.weight_bytes) / 1e6)},
         {"roofline", timing.roofline_ms > 0 ? Json(rounded(timing.roofline_ms / timing.ms)) : Json()}});
  }
  return layers;
}

void print_layers(const Json& layers) {
  std::vector<Row> rows{{"layer", "kernel", "instruction", "ms", "Top/s", "GB/s", "roofline"}};
  double total = 0;
  for (const Json& layer : layers) {
    const double ms = layer["ms"], tops = layer["tops"], gbps = layer["gbps"];
    const Json& share = layer["roofline"];
    rows.push_back({layer["name"], layer["kernel"], layer["instruction"], fmt::format("{:.4f}", ms),
                    tops > 0 ? fmt::format("{:.{}f}", tops, tops < 10 ? 3 : 1) : "",
                    fmt::format("{:.1f}", gbps),
                    share.is_null() ? "" : fmt::format("{:.0f}%", 100 * share.get<double>())});
    total += ms;
  }
  rows.push_back({"each timed alone", "", "", fmt::format("{:.4f}", total)});
  print_table(rows, "<<<>>>>");
  fmt::print("\n");
}

void print_report(const Json& report) {
  if (report.contains("layers")) print_layers(report["layers"]);
  const auto text = [&](const char* key) { return report[key].get<std::string>(); };
  const auto number = [&](const char* key) { return report[key].get<double>(); };
  fmt::print("{:g} ms for a batch of {:g} (p99 {:g} ms, {:g} runs): {:g} frames/s\n", number("ms"),
             number("batch"), number("p99_ms"), number("runs"), number("fps"));
  fmt::print("{} in {} on {}, at {}\n", text("backend"), text("precision"), text("device"), text("size"));
  fmt::print("{:g} ms from start to the first result; {:g} MB", number("startup_ms"), number("memory_mb"));
  if (report.contains("candidates")) fmt::print("; {:g} candidates a frame reach NMS", number("candidates"));
  fmt::print("\n");
}

/// `run` takes frames through `executable`, to results on the host.
Json measure(const Arguments& arguments, const Model& model, const engine::Target& target,
             hal::Executable& executable, const std::string& precision,
             const std::function<void(const std::vector<Frame>&)>& run) {
  const double open_ms = std::chrono::duration<double, std::milli>(Clock::now() - kProcessStart).count();
  const int batch = target.compile.batch;
  const std::vector<Frame> frames =
      arguments.pictures.empty() ? synthetic::benchmark_frames(*target.backend, batch)
                                 : synthetic::picture_frames(*target.backend, arguments.pictures, batch);
  std::vector<std::vector<Frame>> batches;
  for (auto first = frames.begin(); first != frames.end(); first += batch)
    batches.emplace_back(first, first + batch);
  std::size_t turn = 0;
  const synthetic::Timing timing =
      synthetic::time_runs([&] { run(batches[turn++ % batches.size()]); }, arguments.seconds.value_or(2));

  const hal::BackendChoice& choice = target.backend->choice();
  const hal::MemoryUse memory = executable.memory();
  const Shape& input = model.graph.shape(model.graph.inputs[0]);
  const std::string threads = fmt::format("{} CPU thread{}", choice.threads, choice.threads == 1 ? "" : "s");
  const std::string other_device = choice.device_name.empty() ? threads : choice.device_name;
  Json report{{"ms", rounded(timing.median_ms)},
              {"p99_ms", rounded(timing.p99_ms)},
              {"batch", batch},
              {"backend", choice.kind},
              {"precision", precision},
              {"startup_ms", static_cast<std::int64_t>(open_ms + timing.first_ms)},
              {"memory_mb", rounded(megabytes(memory.arena + memory.constants))},
              {"fps", rounded(1000 * batch / timing.median_ms)},
              {"runs", timing.runs},
              {"size", fmt::format("{}x{}", input[3], input[2])},
              {"device", choice.gpu ? choice.gpu->name : other_device}};
  if (arguments.layers) report["layers"] = describe_layers(executable, batches[0]);
  return report;
}

Json bench_detector(const Arguments& arguments, const Model& model, const engine::Target& target) {
  engine::Engine engine(model, target);
  Json report =
      measure(arguments, model, target, engine.executable(), engine.precision(), [&](const auto& frames) {
        engine.submit(engine::inputs_of(frames));
        for (engine::Result& result : engine.collect()) engine::detections_of(std::move(result));
      });
  const engine::Engine::Counts& counts = engine.counts();
  report["candidates"] = rounded(static_cast<double>(counts.candidates) / static_cast<double>(counts.frames));
  return report;
}

/// For a model with no detection head, such as a classifier.
Json bench_network(const Arguments& arguments, const Model& model, const engine::Target& target) {
  engine::Engine engine(model, target, {engine::Task::extract});
  return measure(arguments, model, target, engine.executable(), engine.precision(), [&](const auto& frames) {
    engine.submit(engine::inputs_of(frames));
    engine.collect();
  });
}

int bench_video(const Arguments& arguments, const load::OpenOptions& open) {
  if (arguments.layers) throw InputError("--layers times the detector alone, so it cannot go with --input");
  reserve_standard_output();
  const auto detector = arguments.open_detector(open);
  const batching::StreamBench result =
      batching::bench_streams(detector, arguments.input, open.frames_at_once, arguments.seconds.value_or(10));
  write_results((arguments.json ? batching::to_json(result) : batching::to_text(result)) + "\n");
  return 0;
}

int bench(const Arguments& arguments) {
  if (arguments.seconds && !(*arguments.seconds >= 0 && *arguments.seconds <= 3600))
    throw InputError("--seconds must be from 0 to 3600");
  if (arguments.streams && arguments.input.empty()) throw InputError("--streams needs a video: give --input");
  load::OpenOptions open = arguments.open;
  open.frames_at_once = arguments.streams.value_or(1);
  if (open.frames_at_once < 1) throw InputError("--streams must be 1 or more");
  if (!arguments.input.empty() && !arguments.pictures.empty())
    throw InputError("--pictures and --input both say what to time: give one of them");
  if (!arguments.input.empty()) return bench_video(arguments, open);

  Model model = load::load_to_run(arguments.model, open);
  const engine::Target target = arguments.choose_target(model, open);
  const Json report = (model.head ? bench_detector : bench_network)(arguments, model, target);
  (arguments.json ? print_json : print_report)(report);
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->add_to(command);
  command.option("--random-weights", &arguments->open.random_weights,
                 "Time a .cfg or .prototxt with no weights");
  command.option("--layers", &arguments->layers, "Time each kernel too");
  command.option("--tune", &arguments->open.tune, "Try the other kernels, and remember the fastest");
  command.option("--pictures", &arguments->pictures,
                 "Time on this folder's pictures, not on generated frames");
  command.option("--input", &arguments->input, "Time decoding and detection together, on this video");
  command.option("--streams", &arguments->streams, "How many copies of --input to play at once (1)");
  command.option("--seconds", &arguments->seconds, "How long to measure for (2, or 10 with --input)");
  command.option("--json", &arguments->json, "Print JSON");
  command.run([arguments] { return bench(*arguments); });
}

const Registration registration(40, "bench", "Time the whole detector", define);

}  // namespace
}  // namespace saccade::cli::bench_command
