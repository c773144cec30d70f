#include "runtime/quant/html_page.h"
#include "base/join.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::quant {
namespace {

using Form = QuantiseReport::Layer::Form;

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 64em; margin: 2em auto; padding: 0 1em }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2em 1.5em }
dt { font-weight: 600 } dd { margin: 0 }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .1em .5em; text-align: right; white-space: nowrap }
th { border-bottom: 1px solid } tr:hover td { background: #8882 }
.name, .chart { text-align: left } .name { white-space: normal; overflow-wrap: anywhere } .chart { width: 35% }
.bar { height: .8em; min-width: 1px; background: #3b82c4 }
.kept { font-weight: 600 } .kept .bar { background: #e08a1e } .float .bar { background: #888 }
)";

std::string list_or_none(const std::vector<std::string>& words) {
  return words.empty() ? "none" : join(words);
}

std::string escape(const std::string& text) {
  std::string html;
  for (const char c : text)
    html += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return html;
}

const char* name_of(Form form) {
  switch (form) {
    case Form::int8: return "INT8";
    case Form::binary: return "1-bit";
    case Form::kept: return "kept";
    case Form::floating: break;
  }
  return "float";
}

std::vector<std::pair<const char*, std::string>> summary(const QuantiseReport& report) {
  std::vector<std::pair<const char*, std::string>> lines{
      {"Scales", report.method},
      {"Self-check", verdict_of(report)},
      {"Multiplies in INT8", fmt::format("{:.1f}%", 100 * report.int8_share)},
      {"Layers kept in float", list_or_none(report.kept_layers())}};
  if (!report.unseen_classes.empty())
    lines.emplace_back("Classes never seen", list_or_none(report.unseen_classes));
  return lines;
}

std::string layer_table(const std::vector<QuantiseReport::Layer>& layers) {
  double worst = 1e-9;
  bool ranked = false;
  for (const QuantiseReport::Layer& layer : layers) {
    worst = std::max(worst, layer.error.value_or(0));
    ranked = ranked || layer.harm;
  }
  std::string html = fmt::format(
      "<table>\n<tr><th class=name>Layer<th>Form<th>Multiplies, millions{}<th>Error<th class=chart>\n",
      ranked ? "<th>AP lost by it alone" : "");
  for (const QuantiseReport::Layer& layer : layers) {
    html += fmt::format("<tr class={1}><td class=name>{0}<td>{1}<td>{2:.1f}", escape(layer.name),
                        name_of(layer.form), static_cast<double>(layer.multiplies) / 1e6);
    if (ranked) html += layer.harm ? fmt::format("<td>{:.2f}", *layer.harm) : "<td>";
    html += layer.error
                ? fmt::format("<td>{:.2f}%<td class=chart><div class=bar style=\"width:{:.1f}%\"></div>\n",
                              100 * *layer.error, 100 * *layer.error / worst)
                : "<td><td>\n";
  }
  return html + "</table>\n";
}

}  // namespace

std::vector<std::string> QuantiseReport::kept_layers() const {
  std::vector<std::string> names;
  for (const Layer& layer : layers)
    if (layer.form == Form::kept) names.push_back(layer.name);
  return names;
}

std::string verdict_of(const QuantiseReport& report) {
  if (!report.loss) return "not verified: " + report.why_not_verified;
  return fmt::format("estimated loss {:.2f} AP, from {} detections in {} held-out frames", *report.loss,
                     report.detections, report.checked_frames);
}

std::string to_text(const QuantiseReport& report) {
  std::string text;
  for (const auto& [title, value] : summary(report)) text += fmt::format("{:<22}{}\n", title, value);
  return text;
}

std::string to_html(const QuantiseReport& report) {
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport "
      "content=\"width=device-width\">\n"
      "<title>Quantising {0}</title>\n<style>{1}</style>\n<h1>Quantising {0}</h1>\n<dl>\n",
      escape(report.model), kStyle);
  for (const auto& [title, value] : summary(report))
    html += fmt::format("<dt>{}<dd>{}\n", title, escape(value));
  return html +
         "</dl>\n<h2>Error by layer</h2>\n"
         "<p>How far each layer's output is from the float model's on held-out frames, as a share of that "
         "output's "
         "standard deviation. Errors accumulate, so look for a step up.\n" +
         layer_table(report.layers) + "</html>\n";
}

}  // namespace saccade::quant
