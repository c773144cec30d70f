// Uses all that release 0.1's headers declared. It must build and pass, unchanged, against every later
// release. Its argument is the folder of the sample.
#include <saccade/detector.h>
#include <saccade/error.h>
#include <saccade/frame.h>
#include <saccade/image.h>
#include <saccade/network.h>

#include <cstdio>
#include <type_traits>
#include <utility>

namespace {

int failures = 0;

void check(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "broken since 0.1: %s\n", what);
  failures += holds ? 0 : 1;
}

template <class Exception, class Action>
bool throws(const Action& action) {
  try {
    action();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

using saccade::PixelFormat;
static_assert(std::is_base_of_v<std::runtime_error, saccade::Error>);
static_assert(std::is_base_of_v<saccade::Error, saccade::InputError>);
static_assert(std::is_base_of_v<saccade::Error, saccade::DeviceError>);
[[maybe_unused]] constexpr PixelFormat kFormats[] = {PixelFormat::rgb,  PixelFormat::bgr,  PixelFormat::rgba,
                                                     PixelFormat::bgra, PixelFormat::grey, PixelFormat::nv12,
                                                     PixelFormat::i420, PixelFormat::yuyv, PixelFormat::uyvy};
[[maybe_unused]] constexpr saccade::Memory kMemories[] = {saccade::Memory::host, saccade::Memory::device,
                                                          saccade::Memory::texture};
[[maybe_unused]] constexpr saccade::ColourMatrix kMatrices[] = {saccade::ColourMatrix::bt601,
                                                                saccade::ColourMatrix::bt709};

saccade::ModelOptions every_option(const std::string& folder) {
  saccade::ModelOptions options;
  options.model = folder + "/sample.cfg";
  options.weights = folder + "/sample.weights";
  options.labels = folder + "/sample.names";
  options.precision = "fp32";
  options.backend = "cpu";
  options.as_sm = std::nullopt;
  options.gpu = 0;
  options.threads = 1;
  options.batch = 2;
  options.size = "160x160";
  options.score = 0.4F;
  options.iou = 0.45F;
  options.classes = {"circle", "square", "triangle"};
  options.mean = {0};
  options.scale = {1.F / 255};
  options.channels = "rgb";
  options.resize = "stretch";
  return options;
}

void use_detector(const saccade::ModelOptions& options, const saccade::Frame& picture) {
  saccade::Detector first(options), detector(std::move(first));
  const saccade::Detections found = detector.detect(picture);
  check(found.size() == 3 && detector.labels().size() == 3, "Detector::detect");
  for (const auto& [class_id, score, x1, y1, x2, y2] : found)
    check(class_id < 3 && score > 0.9F && x1 < x2 && y1 < y2, "Detection");

  const saccade::Plane plane{picture.planes[0].data, picture.planes[0].pitch, picture.planes[0].texture};
  const saccade::Frame turned{picture.width,  picture.height, picture.format,     {plane},
                              picture.memory, picture.matrix, picture.full_range, picture.rotation + 180,
                              picture.owner};
  check(turned.upright_width() == 640 && turned.upright_height() == 360, "Frame");
  detector.reshape(192, 160, detector.batch());
  detector.submit({picture, turned});
  const std::vector<saccade::Detections> pair = detector.collect();
  check(pair.size() == 2 && pair[0].size() == 3 && !pair[1].empty(), "Detector::submit and collect");
  check(throws<saccade::Error>([&] { detector.collect(); }), "collecting nothing");
}

void use_network(const saccade::ModelOptions& options) {
  saccade::Network network(options);
  network = saccade::Network(options, {"conv_1"});
  const saccade::FloatTensor input{"", {2, 3, 32, 32}, std::vector<float>(2 * 3 * 32 * 32)};
  const std::vector<saccade::FloatTensor> maps = network.run({input});
  check(maps.size() == 2 && maps[1].name == "conv_1" && maps[1].dims[0] == 2 && !maps[1].values.empty(),
        "Network");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string folder = argc > 1 ? argv[1] : ".";
  use_detector(every_option(folder), saccade::read_image(folder + "/picture.jpg"));
  use_network(every_option(folder));
  check(throws<saccade::InputError>([&] { saccade::read_image(folder + "/sample.cfg"); }), "InputError");
  return failures;
}
