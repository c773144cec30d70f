// The C++ half of python_call.py: for each count on standard input, the median microseconds of that many
// calls.
//
//   detect_call MODEL PICTURE [KEY VALUE]...
#include <algorithm>
#include <chrono>
#include <iostream>

#include "saccade/image.h"
#include "saccade/options.h"

int main(int argc, char** argv) try {
  if (argc < 3) throw saccade::InputError("usage: detect_call MODEL PICTURE [KEY VALUE]...");
  saccade::ModelOptions options;
  options.model = argv[1];
  for (int i = 3; i + 1 < argc; i += 2) saccade::set_option(options, argv[i], argv[i + 1]);
  saccade::Detector detector(options);
  const saccade::Frame frame = saccade::read_image(argv[2]);
  for (std::size_t count = 0; std::cin >> count && count > 0;) {
    std::vector<double> times(count);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      detector.detect(frame);
      time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    std::cout << times[count / 2] << std::endl;
  }
} catch (const saccade::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
