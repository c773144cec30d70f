// Paints one picture in the style of another: Gatys, Ecker and Bethge, "A Neural Algorithm of Artistic
// Style".
#include <saccade/loss.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "lbfgs.h"
#include "picture.h"
#include "preconditioner.h"

namespace {

using Clock = std::chrono::steady_clock;
using saccade::InputError;

constexpr char kUsage[] = R"(usage: style_transfer VGG19 CONTENT STYLE OUTPUT [OPTION...]

VGG19 is an .onnx, or a .prototxt with its .caffemodel. OUTPUT is a .png or a .jpg.

  --size N          pixels along the output's longer side (512)
  --style-size N    the same for the style picture, which sets the size of the strokes (as --size)
  --iterations N    evaluations of the loss and its gradient (500)
  --style-weight X  how much the style matters beside the content (1000)
  --weights FILE    a .caffemodel that is not named as its .prototxt is
  --backend NAME    such as cpu, cuda or opencl (auto)
  --gpu N           which GPU or OpenCL device (0))";

struct Settings {
  saccade::ModelOptions model;
  std::string content, style, output;
  int size = 512, style_size = 0, iterations = 500;
  float style_weight = 1000;
};

double number(const std::string& option, const std::string& text, int least, int most) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !(value >= least && value <= most))
    throw InputError(option + " is " + text + ", but must be from " + std::to_string(least) + " to " +
                     std::to_string(most));
  return value;
}

Settings parse(const std::vector<std::string>& words) {
  Settings settings;
  std::vector<std::string> files;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word.rfind("--", 0) != 0) {
      files.push_back(word);
      continue;
    }
    if (++i == words.size()) throw InputError(kUsage);
    const auto whole = [&](int least, int most) {
      return static_cast<int>(number(word, words[i], least, most));
    };
    if (word == "--size") {
      settings.size = whole(16, 8192);
    } else if (word == "--style-size") {
      settings.style_size = whole(16, 8192);
    } else if (word == "--iterations") {
      settings.iterations = whole(1, 1000000);
    } else if (word == "--style-weight") {
      settings.style_weight = static_cast<float>(number(word, words[i], 0, 1000000000));
    } else if (word == "--weights") {
      settings.model.weights = words[i];
    } else if (word == "--backend") {
      settings.model.backend = words[i];
    } else if (word == "--gpu") {
      settings.model.gpu = whole(0, 255);
    } else {
      throw InputError("there is no option " + word + "\n" + kUsage);
    }
  }
  if (files.size() != 4) throw InputError(kUsage);
  settings.model.model = files[0];
  settings.content = files[1];
  settings.style = files[2];
  settings.output = files[3];
  return settings;
}

/// The content's term, and then the style's. Caffe's ReLUs work in place, so their outputs keep the
/// convolutions' names.
std::vector<saccade::LossTerm> terms_for(const Settings& settings) {
  const std::string layer = settings.model.model.find(".prototxt") != std::string::npos ? "conv" : "relu";
  std::vector<saccade::LossTerm> terms{{layer + "4_2", 1, false}};
  for (int block = 1; block <= 5; ++block) {
    const auto channels = static_cast<float>(std::min(32 << block, 512));
    terms.push_back(
        {layer + std::to_string(block) + "_1", settings.style_weight / (channels * channels), true});
  }
  return terms;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// On a terminal, one line that is drawn again and again. In a log, a line for each tenth.
void show_progress(int done, int total, float loss, Clock::time_point start) {
  constexpr int kWidth = 30;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (!terminal && done * 10 / total == (done - 1) * 10 / total) return;
  const std::string bar(static_cast<std::size_t>(kWidth * done / total), '#');
  std::fprintf(stderr, "[%-*s] %d/%d, loss %.4g, %.0f s left%s", kWidth, bar.c_str(), done, total, loss,
               seconds_since(start) / done * (total - done), terminal ? "\033[K\r" : "\n");
}

void transfer(const Settings& settings) {
  const Clock::time_point start = Clock::now();
  saccade::FloatTensor picture = read_picture(settings.content, settings.size);
  const saccade::FloatTensor style =
      read_picture(settings.style, settings.style_size > 0 ? settings.style_size : settings.size);
  saccade::Loss loss(settings.model, terms_for(settings));
  std::vector<saccade::FloatTensor> targets = loss.features(style);
  targets[0] = loss.features(picture)[0];
  loss.set_targets(std::move(targets));
  write_picture(settings.output, picture);  // So that a bad path shows now, and not after the wait.

  int done = 0;
  float lowest = INFINITY;
  const Clock::time_point first = Clock::now();
  const auto evaluate = [&](const saccade::FloatTensor& trial) {
    saccade::LossAndGradient result = loss.evaluate(trial);
    if (done == 0 && !std::isfinite(result.loss))
      throw InputError("the loss overflows: lower --style-weight");
    lowest = std::min(lowest, result.loss);
    show_progress(++done, settings.iterations, lowest, first);
    return result;
  };
  const auto precondition = [&](std::vector<float>& planes) {
    favour_low_frequencies(planes, static_cast<int>(picture.dims[3]), static_cast<int>(picture.dims[2]));
  };
  const float reached = minimise(evaluate, precondition, picture, settings.iterations);
  if (isatty(STDERR_FILENO) != 0) std::fputc('\n', stderr);
  write_picture(settings.output, picture);
  std::printf("%s: loss %.6g after %d iterations, in %.1f s\n", settings.output.c_str(), reached, done,
              seconds_since(start));
}

}  // namespace

int main(int argc, char** argv) try {
  const Settings settings = parse({argv + 1, argv + argc});
  transfer(settings);
  return 0;
} catch (const saccade::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
}
