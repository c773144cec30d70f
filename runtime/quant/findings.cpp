#include "runtime/quant/findings.h"

#include <fmt/core.h>

#include "base/join.h"

namespace saccade::quant {
namespace {

std::string list_or_none(const std::vector<std::string>& words) {
  return words.empty() ? "none" : join(words);
}

}  // namespace

std::vector<std::string> QuantiseReport::kept_layers() const {
  std::vector<std::string> names;
  for (const Layer& layer : layers)
    if (layer.form == Layer::Form::kept) names.push_back(layer.name);
  return names;
}

std::string verdict_of(const QuantiseReport& report) {
  if (!report.loss) return "not verified: " + report.why_not_verified;
  return fmt::format("estimated loss {:.2f} AP, from {} detections in {} held-out frames", *report.loss,
                     report.detections, report.checked_frames);
}

std::string advice_of(const QuantiseReport& report) {
  // In AP points. The first is about what two calibrations differ by.
  constexpr double kNegligible = 0.3, kSmall = 1;
  if (!report.loss)
    return "Whether INT8 is good enough is not known. With labelled pictures, `saccade eval` can tell.";
  const std::string advice =
      *report.loss <= kNegligible ? "INT8 is about as accurate as float on these frames."
      : *report.loss <= kSmall
          ? "INT8 is a little less accurate than float on these frames, which few uses will notice."
          : "INT8 is clearly less accurate than float. Try more frames, or a lower --max-loss.";
  return report.unseen_classes.empty() ? advice : advice + " Classes that they lack were not checked.";
}

std::vector<std::pair<const char*, std::string>> summary_of(const QuantiseReport& report) {
  std::vector<std::pair<const char*, std::string>> lines{
      {"Scales", report.method},
      {"Self-check", verdict_of(report)},
      {"Multiplies in INT8", fmt::format("{:.1f}%", 100 * report.int8_share)},
      {"Layers kept in float", list_or_none(report.kept_layers())}};
  if (!report.unseen_classes.empty())
    lines.emplace_back("Classes never seen", list_or_none(report.unseen_classes));
  return lines;
}

std::string to_text(const QuantiseReport& report) {
  std::string text = advice_of(report) + "\n";
  for (const auto& [title, value] : summary_of(report)) text += fmt::format("{:<22}{}\n", title, value);
  return text;
}

}  // namespace saccade::quant
