// saccade track: MOTChallenge detections in, tracks out.
#include <cmath>
#include <cstdio>
#include <memory>

#include "cli/support/command.h"
#include "runtime/tracking/mot.h"

namespace saccade::cli::track_command {
namespace {

struct Arguments {
  std::string detections;
  double fps = 25;
  double score = 0.5;
};

int track(const Arguments& arguments) {
  if (!(arguments.fps >= 0.001 && arguments.fps <= 10000))
    throw InputError("--fps must be from 0.001 to 10000");
  if (!std::isfinite(arguments.score)) throw InputError("--score must be a number");
  const std::string rows = tracking::track_mot(tracking::read_mot(arguments.detections), arguments.fps,
                                               static_cast<float>(arguments.score));
  if (std::fputs(rows.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw Error("cannot write to standard output");
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.option("DETECTIONS", &arguments->detections, "A MOTChallenge det.txt", Command::required);
  command.option("--fps", &arguments->fps, "The sequence's frame rate (25)");
  command.option("--score", &arguments->score, "Only a box that scores above this starts a track (0.5)");
  command.run([arguments] { return track(*arguments); });
}

const Registration registration(70, "track", "Track MOTChallenge detections", define);

}  // namespace
}  // namespace saccade::cli::track_command
