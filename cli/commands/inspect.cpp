// saccade inspect: what a model is, and what this machine would do with it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/join.h"
#include "cli/support/model_arguments.h"
#include "cli/support/table.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/load/load.h"

namespace saccade::cli::inspect_command {
namespace {

using Json = nlohmann::ordered_json;

struct Arguments : ModelArguments {
  load::OpenOptions open;
  bool json = false;
};

/// How a layer is computed. Several layers may share a kernel, and one may need several.
struct Work {
  std::string precision, instruction;
  std::vector<std::string> kernels;

  void add(const hal::Operation& operation, const hal::Step& step) {
    precision = plan::precision_of(operation);
    if (!step.instruction.empty()) instruction = step.instruction;
    if (std::find(kernels.begin(), kernels.end(), step.kernel) == kernels.end())
      kernels.push_back(step.kernel);
  }
};

Json describe_layer(const std::string& name, const char* type, const Shape& shape, std::int64_t multiplies,
                    const Work& work) {
  return {{"name", name},
          {"type", type},
          {"shape", shape},
          {"multiplies", multiplies},
          {"precision", work.precision},
          {"kernel", work.kernels.empty() ? "none" : join(work.kernels, "+")},
          {"instruction", multiplies > 0 ? work.instruction : ""}};
}

Json describe_layers(const Graph& graph, const plan::Plan& plan, const std::vector<hal::Step>& steps) {
  std::map<ValueId, Work> nodes;
  Work before, after;
  for (const hal::Step& step : steps) {
    for (const int index : step.operations) {
      const hal::Operation& operation = plan.program.operations[index];
      if (std::holds_alternative<hal::Preprocess>(operation.op)) before.add(operation, step);
      if (std::holds_alternative<hal::Detect>(operation.op)) after.add(operation, step);
      nodes[plan.origins[index]].add(operation, step);
    }
  }
  Json layers = Json::array();
  if (!before.kernels.empty())
    layers.push_back(describe_layer("preprocess", "preprocess", graph.shape(graph.inputs[0]), 0, before));
  for (const Node& node : graph.nodes)
    layers.push_back(describe_layer(node.name, op_name(node.op), graph.shape(node.outputs[0]),
                                    multiply_count(graph, node), nodes[node.outputs[0]]));
  if (!after.kernels.empty()) layers.push_back(describe_layer("detect", "detect", {}, 0, after));
  return layers;
}

Json describe_values(const Graph& graph, const std::vector<ValueId>& values) {
  Json list = Json::array();
  for (const ValueId value : values)
    list.push_back({{"name", graph.values[value].name}, {"shape", graph.shape(value)}});
  return list;
}

/// With the names and values of the model options.
Json describe_options(const Model& model) {
  const Preprocessing& how = model.preprocessing;
  const auto three = [](const std::array<float, 3>& numbers) {
    return Json::array({rounded(numbers[0], 6), rounded(numbers[1], 6), rounded(numbers[2], 6)});
  };
  using Fit = hal::Preprocess::Fit;
  return {{"resize", how.fit == Fit::stretch     ? "stretch"
                     : how.fit == Fit::letterbox ? "letterbox"
                                                 : "top-left"},
          {"channels", how.bgr ? "bgr" : "rgb"},
          {"mean", three(how.mean)},
          {"scale", three(how.scale)},
          {"score", rounded(model.score)},
          {"iou", rounded(model.head->suppression.iou)}};
}

Json describe(const Model& model, const engine::Target& target) {
  plan::PlanOptions options = engine::plan_options(target);
  options.detect = options.from_frames = model.head.has_value();
  const plan::Plan plan = plan::plan_model(model, options);
  const std::unique_ptr<hal::Executable> executable =
      in_file(model.path, [&] { return target.backend->compile(plan.program, target.compile); });
  const hal::MemoryUse memory = executable->memory();
  std::int64_t multiplies = 0;
  for (const Node& node : model.graph.nodes) multiplies += multiply_count(model.graph, node);
  return {{"model", model.path},
          {"family", model.family},
          {"has_weights", model.has_weights},
          {"inputs", describe_values(model.graph, model.graph.inputs)},
          {"outputs", describe_values(model.graph, model.graph.outputs)},
          {"labels", model.labels},
          {"options", model.head ? describe_options(model) : Json()},
          {"gop", rounded(2e-9 * static_cast<double>(multiplies))},
          {"backend", target.backend->choice().kind},
          {"precision", plan::precision_of(plan.program)},
          {"batch", target.compile.batch},
          {"memory_mb", rounded(megabytes(memory.arena + memory.constants))},
          {"weights_mb", rounded(megabytes(memory.constants))},
          {"layers", describe_layers(model.graph, plan, executable->steps())}};
}

void print_layers(const Json& layers) {
  std::vector<Row> rows{{"layer", "type", "output", "MOP", "precision", "kernel", "instruction"}};
  for (const Json& layer : layers) {
    const double multiplies = layer["multiplies"];
    const Shape shape = layer["shape"];
    rows.push_back({layer["name"], layer["type"], shape.empty() ? "" : to_string(shape),
                    multiplies > 0 ? fmt::format("{:.1f}", 2e-6 * multiplies) : "", layer["precision"],
                    layer["kernel"], layer["instruction"]});
  }
  print_table(rows, "<<<><<<");
}

void print_report(const Model& model, const Json& report) {
  const auto text = [](const Json& json) { return json.is_string() ? json.get<std::string>() : json.dump(); };
  const auto line = [](const char* name, const std::string& what) { fmt::print("{:<9}{}\n", name, what); };
  print_layers(report["layers"]);
  fmt::print("\n");
  line("model", model.path + (model.family.empty() ? "" : ", " + model.family) +
                    (model.has_weights ? "" : ", without weights"));
  for (const ValueId value : model.graph.inputs) line("input", to_string(model.graph.shape(value)));
  if (model.head) {
    std::vector<std::string> options;
    for (const auto& option : report["options"].items())
      options.push_back(option.key() + " " + text(option.value()));
    line("options", join(options));
    line("classes", std::to_string(model.head->classes));
  } else {
    for (const ValueId value : model.graph.outputs)
      line("output", model.graph.values[value].name + " " + to_string(model.graph.shape(value)));
    line("no head", model.why_no_head);
  }
  line("work", fmt::format("{} GOP a frame, in {} on {}", text(report["gop"]), text(report["precision"]),
                           text(report["backend"])));
  line("memory", fmt::format("{} MB at batch {}, of which {} MB are weights", text(report["memory_mb"]),
                             text(report["batch"]), text(report["weights_mb"])));
}

int inspect(const Arguments& arguments) {
  load::OpenOptions open = arguments.open;
  open.frames_at_once = 1;
  formats::LoadOptions load;
  if (arguments.calibration.empty()) load.weights = formats::LoadOptions::Weights::optional;
  Model model = load::load_model(arguments.model, load);
  if (!model.has_weights && model.options.precision == "int8" && !open.random_weights)
    throw InputError(model.path + " has no weights to quantise: give --random-weights to see its INT8 plan");
  const Json report = describe(model, arguments.choose_target(model, open));
  if (arguments.json)
    print_json(report);
  else
    print_report(model, report);
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->add_to(command);
  command.option("--random-weights", &arguments->open.random_weights,
                 "Show the plan for --precision int8 with nothing to calibrate on");
  command.option("--json", &arguments->json, "Print JSON");
  command.run([arguments] { return inspect(*arguments); });
}

const Registration registration(60, "inspect", "Show a model's layers, kernels and memory", define);

}  // namespace
}  // namespace saccade::cli::inspect_command
