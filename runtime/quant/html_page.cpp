#include "runtime/quant/html_page.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/image/image.h"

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
.verdict { font-size: 1.3em } .pair { display: grid; grid-template-columns: 1fr 1fr; gap: .5em; margin-bottom: .5em }
svg { width: 100% } rect { fill: none; stroke: #4fe3ff; stroke-width: 2px; vector-effect: non-scaling-stroke }
text { fill: #4fe3ff; stroke: #000; stroke-width: .25em; stroke-linejoin: round; paint-order: stroke }
.alone rect { stroke: #ffa52e; stroke-dasharray: 6 3 } .alone text { fill: #ffa52e }
)";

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

std::string data_url(const Frame& rgb) {
  const std::string jpeg = encode_jpeg(rgb, 75);
  const std::vector<std::uint8_t> bytes(jpeg.begin(), jpeg.end());
  return fmt::format("data:image/jpeg,%{:02x}", fmt::join(bytes, "%"));
}

std::string drawing(const Frame& frame, const std::string& picture, const std::vector<Comparison::Box>& boxes,
                    const std::vector<std::string>& labels) {
  const float letter = static_cast<float>(frame.width) / 36;
  std::string svg = fmt::format("<svg viewBox=\"0 0 {} {}\" font-size=\"{:.1f}\">{}\n", frame.width,
                                frame.height, letter, picture);
  for (const auto& [box, alone] : boxes)
    svg += fmt::format(R"(<g{0}><rect x="{1:.1f}" y="{2:.1f}" width="{3:.1f}" height="{4:.1f}"/>)"
                       R"(<text x="{1:.1f}" y="{2:.1f}" dx=".2em" dy="1em">{5} {6:.2f}</text></g>)",
                       alone ? " class=alone" : "", box.x1, box.y1, box.x2 - box.x1, box.y2 - box.y1,
                       escape(labels.at(box.class_id)), box.score);
  return svg + "</svg>\n";
}

std::string side_by_side(const QuantiseReport& report) {
  if (report.most_different.empty()) return "";
  std::string html =
      "<h2>The frames that differ most</h2>\n"
      "<p>Of those that were held out, the worst first. A dashed box is one that the other side lacks, which "
      "is "
      "often only because its score is near the threshold.\n<div class=pair><b>Float</b><b>INT8</b></div>\n";
  int number = 0;
  for (const Comparison& each : report.most_different) {
    const Frame& frame = each.frame;
    const std::string picture = fmt::format(R"(<image id="frame{}" width="{}" height="{}" href="{}"/>)",
                                            ++number, frame.width, frame.height, data_url(frame));
    html += "<div class=pair>" + drawing(frame, picture, each.exact, report.labels) +
            drawing(frame, fmt::format(R"(<use href="#frame{}"/>)", number), each.int8, report.labels) +
            "</div>\n";
  }
  return html;
}

}  // namespace

std::string to_html(const QuantiseReport& report) {
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport "
      "content=\"width=device-width\">\n"
      "<title>Quantising {0}</title>\n<style>{1}</style>\n<h1>Quantising {0}</h1>\n<p "
      "class=verdict>{2}\n<dl>\n",
      escape(report.model), kStyle, escape(advice_of(report)));
  for (const auto& [title, value] : summary_of(report))
    html += fmt::format("<dt>{}<dd>{}\n", title, escape(value));
  return html + "</dl>\n" + side_by_side(report) +
         "<h2>Error by layer</h2>\n"
         "<p>How far each layer's output is from the float model's on held-out frames, as a share of that "
         "output's standard deviation. Errors accumulate, so look for a step up.\n" +
         layer_table(report.layers) + "</html>\n";
}

}  // namespace saccade::quant
