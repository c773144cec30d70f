// saccade detect
#include <csignal>

#include "cli/support/detect_job.h"
#include "cli/support/layout_arguments.h"
#include "cli/support/model_arguments.h"
#include "cli/support/progress.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/core/stop.h"

namespace saccade::cli::detect_command {
namespace {

struct Arguments {
  ModelArguments model;
  DetectOptions detect;
  LayoutArguments layout;
};

int detect(const Arguments& arguments) {
  reserve_standard_output();
  DetectJob job(arguments.detect, arguments.layout.parse());
  load::OpenOptions open;
  open.frames_at_once = job.frames_at_once();
  engine::Options options;
  options.trim_padding = true;
  auto detector = arguments.model.open_detector(open, options);
  catch_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);  // `| head` ends the run as Ctrl-C does, with its files complete.
  Progress bar;
  const auto progress = [&](const std::string& what, std::int64_t done, std::int64_t total) {
    bar.update(what, done, total);
  };
  return job.run(std::move(detector), {progress, [&] { bar.clear(); }});
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  DetectOptions& options = arguments->detect;
  command.option("INPUT", &options.inputs, "Images, folders, videos, URIs or cameras", Command::required);
  command.option("--json", &options.json, "Print a line of JSON for each frame");
  command.option("--draw", &options.draw,
                 "Write annotated copies: a file for one input, a folder for several");
  command.option("--frames", &options.frames, "Take at most this many frames from each input");
  arguments->layout.add_to(command);
  arguments->model.add_to(command);
  command.run([arguments] { return detect(*arguments); });
}

const Registration registration(0, "detect", "Find objects in images, videos and cameras", define);

}  // namespace
}  // namespace saccade::cli::detect_command
