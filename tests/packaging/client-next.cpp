// Uses what the C++ headers have gained since the last release, so that the installed library must export it.
// Its argument is the folder of the sample.
#include <saccade/image.h>
#include <saccade/log.h>
#include <saccade/options.h>
#include <saccade/tracker.h>

#include <utility>

int main(int, char** argv) {
  const std::string folder = argv[1];
  saccade::set_log_callback([](saccade::LogLevel, const std::string&) {});
  saccade::ModelOptions options;
  saccade::set_option(options, "model", folder + "/sample.yaml");
  saccade::set_option(options, "classes", "circle,square");
  const saccade::Instances found =
      saccade::Detector(options).detect_instances(saccade::read_image(folder + "/picture.jpg"));
  saccade::Tracker first, tracker;
  tracker = std::move(first);
  const std::vector<std::int64_t> ids = tracker.update(0, found.detections);
  return ids.size() == 2 && ids[0] > 0 && ids[1] > 0 && ids[0] != ids[1] ? 0 : 1;
}
