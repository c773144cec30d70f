// Lowering, tiling and scheduling, on each board's limits.
#include <algorithm>
#include <filesystem>
#include <set>

#include "hal/backends/cuda/plan.h"
#include "hal/backends/cuda/uses.h"
#include "hal/lower/overlap.h"
#include "runtime/load/load.h"
#include "runtime/plan/plan.h"
#include "runtime/quant/quantise.h"
#include "tests/cuda/board_memory.h"
#include "tests/support/support.h"

namespace saccade::hal::cuda {
namespace {

using test::contains;

/// From the CUDA programming guide's table of compute capabilities, and the modules' data sheets.
Gpu board(const char* name, int sm, int multiprocessors, int block_kb, int processor_kb, int threads,
          int l2_kb) {
  const int registers = sm == 53 || sm == 62 ? 32 << 10 : 64 << 10;
  return {0,         name,    sm,          multiprocessors, block_kb << 10, processor_kb << 10,
          registers, threads, l2_kb << 10, 4LL << 30,       true,           sm};
}

const Gpu kOrinNx = board("Orin NX", 87, 8, 163, 164, 1536, 2048);
const Gpu kBoards[] = {
    board("Nano", 53, 1, 48, 64, 2048, 256),         board("GTX 1060", 61, 10, 48, 96, 2048, 1536),
    board("TX2", 62, 2, 48, 64, 2048, 512),          board("Xavier NX", 72, 6, 96, 96, 2048, 512),
    board("T4", 75, 40, 64, 64, 1024, 4096),         kOrinNx,
    board("Thor", 110, 20, 227, 228, 1536, 32 << 10)};

/// With the layers and types of INT8, whether or not there are weights.
Model quantised(const std::string& path) {
  ModelOptions options;
  options.model = path;
  formats::LoadOptions load;
  load.weights = formats::LoadOptions::Weights::optional;
  Model model = load::load_model(options, load);
  quant::quantise_on_noise(model, *make_backend({}));
  return model;
}

struct Planned {
  Planned(const Model& model, const Gpu& gpu, int batch) {
    const BackendChoice choice = choose_backend({{}, Precision::int8}, {gpu}, 1);
    program = plan::plan_model(model, {choice.int8, choice.fp16, true, model.head.has_value()}).program;
    plan = make_plan(program, choice, {batch});
  }

  int count(const std::string& kernel) const {
    return static_cast<int>(std::count_if(plan.tasks.begin(), plan.tasks.end(), [&](const Task& task) {
      return contains(task.step.kernel, kernel);
    }));
  }

  Program program;
  Plan plan;
};

/// For each task, those that have ended before it starts.
std::vector<std::set<int>> ancestors_of(const Schedule& schedule) {
  std::vector<std::set<int>> ancestors;
  for (const std::vector<int>& after : schedule.after) {
    std::set<int> own(after.begin(), after.end());
    for (const int earlier : after) own.insert(ancestors.at(earlier).begin(), ancestors.at(earlier).end());
    ancestors.push_back(std::move(own));
  }
  return ancestors;
}

/// The first thing that would make a plan's run go wrong; empty where there is none.
std::string fault_of(const Planned& planned, const Gpu& gpu) {
  const Plan& plan = planned.plan;
  const lower::Arena arena = plan.schedule.arena(plan.lane_batch, false);
  const auto share_memory = [&](const View& a, const View& b) {
    if (a.buffer == b.buffer) return lower::may_overlap(a, b);
    const auto end = [&](int buffer) {
      return arena.offsets[buffer] + lower::sample_stride(plan.buffers[buffer]) * plan.lane_batch;
    };
    return !plan.buffers[a.buffer].constant && !plan.buffers[b.buffer].constant &&
           arena.offsets[a.buffer] < end(b.buffer) && arena.offsets[b.buffer] < end(a.buffer);
  };
  const auto spoils = [&](const Task& writer, const Task& other) {
    for (const View& written : writer.writes)
      for (const std::vector<View>* views : {&other.reads, &other.writes})
        for (const View& view : *views)
          if (share_memory(written, view)) return true;
    return false;
  };
  const std::vector<std::set<int>> ancestors = ancestors_of(plan.schedule);
  std::set<int> operations;
  for (int index = 0; index < static_cast<int>(plan.tasks.size()); ++index) {
    const Task& task = plan.tasks[index];
    operations.insert(task.step.operations.begin(), task.step.operations.end());
    if (task.block.shared > gpu.shared_per_block || task.block.threads > 1024)
      return task.step.name + " does not fit a block";
    for (const View& read : task.reads) {
      const auto writes_it = [&](int earlier) {
        const std::vector<View>& writes = plan.tasks[earlier].writes;
        return std::any_of(writes.begin(), writes.end(),
                           [&](const View& view) { return lower::may_overlap(view, read); });
      };
      if (!plan.buffers[read.buffer].constant &&
          std::none_of(ancestors[index].begin(), ancestors[index].end(), writes_it))
        return task.step.name + " reads what nothing before it has written";
    }
    for (int earlier = 0; earlier < index; ++earlier)
      if (ancestors[index].count(earlier) == 0 &&
          (spoils(task, plan.tasks[earlier]) || spoils(plan.tasks[earlier], task)))
        return task.step.name + " races with " + plan.tasks[earlier].step.name;
  }
  return operations.size() == planned.program.operations.size() ? "" : "an operation has no task";
}

void check_on_every_board(const std::string& path) {
  const Model model = quantised(path);
  for (const Gpu& gpu : kBoards)
    for (const int batch : {1, 8}) {
      INFO(path, " on ", gpu.name, " at batch ", batch);
      const Planned planned(model, gpu, batch);
      CHECK(fault_of(planned, gpu) == "");
      CHECK(planned.plan.lanes * planned.plan.lane_batch == batch);
      // The patch of CaffeNet's first layer, 11x11 at stride 4, needs more shared memory than older GPUs
      // have.
      const bool too_wide = contains(path, "caffenet") && gpu.sm < 80;
      for (const Task& task : planned.plan.tasks)
        if (contains(task.step.kernel, "conv") && !(too_wide && task.step.name == "conv1"))
          CHECK_MESSAGE(!contains(task.step.kernel, "plain"), task.step.name);
    }
}

TEST_CASE("the samples have a sound plan on every board") {
  check_on_every_board("models/sample/sample.yaml");
  check_on_every_board("models/sample/sample-xnor.yaml");
}

TEST_CASE("every published architecture has a sound plan on every board" * test::needs_data()) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(test::data("architectures"))) {
    check_on_every_board(entry.path().string());
    ++count;
  }
  CHECK(count > 0);
}

TEST_CASE("an Orin gates the heads of trained detectors, and fuses their thin layers" * test::needs_data()) {
  for (const char* name : {"yolov8n", "yolox_nano"}) {
    INFO(name);
    const Model model = quantised(test::data(std::string("models/onnx/") + name + ".onnx"));
    for (const Gpu& gpu : kBoards) CHECK(fault_of(Planned(model, gpu, 2), gpu) == "");
    const Planned planned(model, kOrinNx, 2);
    CHECK(planned.count("gated") >= 2);
    CHECK(planned.count("fused") > planned.count("gated"));
  }
}

TEST_CASE("the boards with INT8 tensor cores run Darknet's usual layers in the kernels made for them" *
          test::needs_data()) {
  const Model model = quantised(test::data("architectures/yolov3-spp.cfg"));
  for (const Gpu& gpu : kBoards) {
    if (gpu.sm != 72 && gpu.sm < 80) continue;
    INFO(gpu.name);
    const Planned planned(model, gpu, 4);
    CHECK(2 * planned.count("lean") > planned.count("conv"));
    CHECK(contains(planned.plan.tasks[0].step.kernel, "stem_from_frames") !=
          contains(planned.plan.tasks[1].step.kernel, "fused"));
  }
}

TEST_CASE("a neck's upsamplings are done by the layers that read them" * test::needs_data()) {
  for (const char* name : {"yolov8n", "yolox_nano"}) {
    INFO(name);
    const Model model = quantised(test::data(std::string("models/onnx/") + name + ".onnx"));
    CHECK(Planned(model, kOrinNx, 2).count("resize") == 0);
    CHECK(Planned(model, kBoards[0], 2).count("resize") == 2);
  }
}

TEST_CASE("from Ampere on, a thin 3x3 layer takes the 1x1 layer after it as its tail" * test::needs_data()) {
  const Model model = quantised(test::data("architectures/yolov4.cfg"));
  for (const Gpu& gpu : kBoards) {
    INFO(gpu.name);
    CHECK((Planned(model, gpu, 2).count("tailed") > 0) == (gpu.sm >= 80));
  }
}

TEST_CASE("a layer with a second reader still pools its own output" * test::needs_data()) {
  const Planned planned(quantised(test::data("architectures/yolov4-tiny.cfg")), kOrinNx, 1);
  const std::vector<Task>& tasks = planned.plan.tasks;
  const auto task = std::find_if(tasks.begin(), tasks.end(),
                                 [](const Task& one) { return one.step.name == "conv_2+maxpool_9"; });
  REQUIRE(task != tasks.end());
  CHECK(task->writes.size() == 2);
}

TEST_CASE("a chain that leaves the GPU idle does not hold up a head's other branch" * test::needs_data()) {
  const Model model = quantised(test::data("models/onnx/yolox_nano.onnx"));
  const Planned planned(model, board("A large card", 87, 132, 163, 164, 1536, 60 << 10), 16);
  const Uses uses(planned.program);
  const auto ends_task = [&](int operation) {
    return std::any_of(planned.plan.tasks.begin(), planned.plan.tasks.end(), [&](const Task& task) {
      return !task.step.operations.empty() && task.step.operations.back() == operation;
    });
  };
  const std::vector<Operation>& operations = planned.program.operations;
  const auto fork = std::find_if(operations.begin(), operations.end(),
                                 [](const Operation& operation) { return operation.name == "Conv_365"; });
  REQUIRE(fork != operations.end());
  const auto index = static_cast<int>(fork - operations.begin());
  REQUIRE(uses.readers_after(index).size() == 2);
  CHECK(ends_task(index));
}

TEST_CASE("only the boards that multiply by half2 use Winograd's method") {
  const Model model = quantised("models/sample/sample.yaml");
  for (const Gpu& gpu : kBoards) {
    INFO(gpu.name);
    CHECK((Planned(model, gpu, 1).count("winograd") > 0) == (gpu.sm == 53 || gpu.sm == 62));
  }
}

TEST_CASE("the longest path leaves out a shorter branch") {
  const Schedule schedule{{{}, {0}, {0}, {2}, {0}, {4}, {1, 3, 5}}, {}};
  CHECK(schedule.longest_path() == std::vector{true, false, true, true, true, true, true});
}

TEST_CASE("masks and keypoints wait for their boxes and their maps" * test::needs_data()) {
  for (const char* name : {"yolov8n-seg", "yunet_n_320_320"}) {
    INFO(name);
    const Model model = quantised(test::data(std::string("models/onnx/") + name + ".onnx"));
    for (const int batch : {1, 8}) {
      const Planned planned(model, kOrinNx, batch);
      CHECK(fault_of(planned, kOrinNx) == "");
      CHECK(planned.plan.tasks.back().step.kernel == "extras");
      CHECK(planned.count("deconv") == 0);
    }
  }
}

TEST_CASE("a transformer has its fast kernels on every board" * test::needs_data()) {
  const Model model = quantised(test::data("models/onnx/deimv2_hgnetv2_atto_coco.onnx"));
  for (const Gpu& gpu : kBoards) {
    INFO(gpu.name);
    const Planned planned(model, gpu, 2);
    CHECK(fault_of(planned, gpu) == "");
    CHECK(planned.count("_online") == 3);
    CHECK(planned.count("_warp") == 9 + 3);
    CHECK(planned.count("_radix") == 1);
    CHECK(planned.count("_teams") == 2);
    for (const Task& task : planned.plan.tasks)
      if (contains(task.step.kernel, "conv"))
        CHECK_MESSAGE(!contains(task.step.kernel, "plain"), task.step.name);
  }
}

TEST_CASE("the check of a plan finds a task that does not wait for its input") {
  Planned planned(quantised("models/sample/sample.yaml"), kOrinNx, 1);
  planned.plan.schedule.after.at(1).clear();
  CHECK(contains(fault_of(planned, kOrinNx), "nothing before it has written"));
}

TEST_CASE("a board whose page cache is full still has room") {
  const test::Scratch root;
  std::filesystem::create_directory(root.path("proc"));
  const test::BoardMemory memory{/*total_kb=*/7620000, /*free_kb=*/64, /*cached_kb=*/5999936};
  root.write("proc/meminfo", memory.meminfo());
  test::board_memory = memory;
  const Plan plan = Planned(quantised("models/sample/sample.yaml"), kOrinNx, 4).plan;
  CHECK(available_bytes(kOrinNx, root.path()) == std::int64_t{6000000} * 1024);
  CHECK_NOTHROW(check_fit(plan, 4, available_bytes(kOrinNx, root.path())));

  Gpu card = kOrinNx;  // It has only what CUDA calls free.
  card.integrated = false;
  CHECK(available_bytes(card, root.path()) == 64 * 1024);
  CHECK_THROWS_AS(check_fit(plan, 4, available_bytes(card, root.path())), Error);
  std::string refusal;
  try {
    check_fit(plan, 4, plan.bytes(3));
  } catch (const Error& error) {
    refusal = error.what();
  }
  CHECK(contains(refusal, "the largest batch that fits is 3"));
}

}  // namespace
}  // namespace saccade::hal::cuda
