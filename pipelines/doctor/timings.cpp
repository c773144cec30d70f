#include "pipelines/doctor/timings.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "pipelines/doctor/child_process.h"

namespace saccade::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kBenchTime(120);

/// The kinds of layer that detectors spend their time in, as a Darknet network.
std::string standard_layers() {
  const auto convolution = [](int filters, int size, int stride, int groups = 1) {
    return fmt::format(
        "[convolutional]\nfilters={}\nsize={}\nstride={}\ngroups={}\npad=1\nactivation=leaky\n", filters,
        size, stride, groups);
  };
  return "[net]\nwidth=320\nheight=320\nchannels=3\n" + convolution(32, 3, 2) + convolution(64, 3, 2) +
         convolution(64, 1, 1) + convolution(64, 3, 1) + convolution(64, 3, 1, 64) +
         "[maxpool]\nsize=2\nstride=2\n" + convolution(256, 3, 2) + convolution(256, 1, 1);
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code ignored;  // `mkdtemp` fails too
    path_ = fs::temp_directory_path(ignored) / "saccade-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) throw Error("a temporary folder cannot be made");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Where the package puts it, or in the source tree that this was built in. Empty if it is in neither.
fs::path sample_folder() {
  std::error_code ignored;
  fs::path folder = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  for (; folder.has_relative_path(); folder = folder.parent_path())
    for (const char* place : {"share/saccade/sample", "models/sample"})
      if (fs::exists(folder / place / "sample.yaml", ignored)) return folder / place;
  return {};
}

Check run_bench(std::vector<std::string> arguments, int gpu) {
  arguments.insert(arguments.begin(), {"bench", "--json", "--seconds", "0.5"});
  arguments.insert(arguments.end(), {gpu < 0 ? "--backend" : "--gpu", gpu < 0 ? "cpu" : std::to_string(gpu)});
  const ChildResult child = run_child(arguments, kBenchTime);
  if (!child.failure.empty()) throw Error(child.failure);
  const nlohmann::json figures = nlohmann::json::parse(child.output, nullptr, false);
  if (!figures.is_object()) throw Error("`saccade bench` gave no figures");
  const std::string detail =
      figures.contains("streams")
          ? fmt::format("{} frames a second, of {} that {} decodes", figures.value("fps", 0.0),
                        figures.value("decode_fps", 0.0), figures.value("decoder", ""))
          : fmt::format("{} ms, on {} in {}", figures.value("ms", 0.0), figures.value("backend", ""),
                        figures.value("precision", ""));
  return {"", Check::Result::passed, detail, child.output};
}

}  // namespace

std::vector<Check> measure_timings(int gpu, bool video) {
  std::vector<Check> timings;
  for (const std::string precision : {"auto", "int8"}) {
    timings.push_back(attempt(precision == "auto" ? "layers" : "layers in int8", [&] {
      const TemporaryFolder folder;
      const std::string network = folder.path() + "/layers.cfg";
      write_file(network, standard_layers());
      return run_bench({"--model", network, "--random-weights", "--layers", "--precision", precision}, gpu);
    }));
  }
  const fs::path sample = sample_folder();
  if (sample.empty()) {
    timings.push_back({"sample", Check::Result::skipped, "it is not installed"});
    return timings;
  }
  const std::string card = sample / "sample.yaml", clip = sample / "clip.mp4";
  timings.push_back(attempt("sample", [&] { return run_bench({"--model", card}, gpu); }));
  if (video)
    timings.push_back(attempt("sample video", [&] {
      return run_bench({"--model", card, "--input", clip}, gpu);
    }));
  return timings;
}

}  // namespace saccade::doctor
