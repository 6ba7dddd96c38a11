#include "train/report/html.hpp"

#include <fmt/format.h>

#include <cmath>

namespace abele::train {
namespace {

constexpr std::string_view style = R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2029; --soft: #5c6675;
  --line: #e2e5ea; --blue: 37 99 235; --orange: 217 95 2; --red: 200 40 50 }
@media (prefers-color-scheme: dark) { :root { --page: #101318; --card: #191d25; --ink: #e6e9ef;
  --soft: #98a2b3; --line: #2b313c; --blue: 96 155 250; --orange: 250 160 70; --red: 245 110 115 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 32px 20px; max-width: 1200px; background: var(--page);
  color: var(--ink); font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 24px } h2 { margin: 0; font-size: 15px }
h1, p, dd { overflow-wrap: anywhere }
p { margin: 2px 0 12px; color: var(--soft) }
.failure { padding: 12px 16px; border-radius: 10px; background: rgb(var(--red) / .14);
  color: var(--ink) }
section, .tiles div { background: var(--card); border: 1px solid var(--line); border-radius: 10px;
  padding: 16px; min-width: 0 }
main, .tiles { display: grid; gap: 14px; margin: 16px 0 }
main { grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr));
  grid-auto-flow: dense }
section:has(.wide) { grid-column: 1 / -1 }
.tiles { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
dt { color: var(--soft) } dd { margin: 0 } .tiles dd { font-size: 22px; font-weight: 600 }
.facts { display: grid; grid-template-columns: auto 1fr; gap: 5px 24px; margin: 0 }
.first { --hue: var(--blue) } .second { --hue: var(--orange) }
svg { display: block; width: 100%; font-size: 12px }
svg text { fill: var(--soft) } svg line { stroke: var(--line) }
svg path { fill: none; stroke: rgb(var(--hue)); stroke-width: 2; stroke-linejoin: round }
svg circle { fill: rgb(var(--hue)) }
svg .faint path { stroke-width: 1; opacity: .35 }
svg .area path { fill: color-mix(in srgb, rgb(var(--hue)) 18%, var(--card)); stroke-width: 1.5 }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; justify-content: center; color: var(--soft) }
.legend span::before { content: ""; display: inline-block; width: 14px; height: 3px;
  margin: 0 6px 3px 0; background: rgb(var(--hue)) }
.legend .faint::before { opacity: .35 }
.scroll { overflow: auto } .scroll:has(.list) { max-height: 480px }
table { border-collapse: collapse; width: 100% }
th { color: var(--soft); font-weight: 500 }
th, td { padding: 5px 8px; text-align: right; white-space: nowrap }
.list tr + tr { border-top: 1px solid var(--line) }
.name { text-align: left; max-width: 0; width: 50%; overflow: hidden; text-overflow: ellipsis }
.best { background: rgb(var(--orange) / .13); font-weight: 600 }
.bar { background: linear-gradient(90deg, rgb(var(--blue) / .25) var(--share), transparent 0);
  min-width: 72px }
.matrix { width: auto; margin: auto; font-size: 12px }
.matrix td { min-width: 32px; height: 30px; padding: 0 4px; text-align: center;
  border: 2px solid var(--card); background: rgb(var(--hue) / var(--share)) }
.matrix th { padding: 2px 6px; vertical-align: middle }
.matrix th span { display: block; max-inline-size: 120px; overflow: hidden; margin-left: auto;
  text-overflow: ellipsis }
.matrix thead th { vertical-align: bottom; text-align: center }
.matrix .upright span { writing-mode: vertical-rl; text-orientation: sideways; rotate: 180deg;
  margin: auto }
)css";

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return html;
}

std::string figure(double value) {
  const double size = std::abs(value);
  if (1e3 <= size && size < 1e6) return fmt::format("{:.0f}", value);
  if (1e6 <= size && size < 1e9) return fmt::format("{:.4g}M", value / 1e6);
  return fmt::format("{:.4g}", value);
}

std::string percentage(double fraction) { return fmt::format("{:.4g}%", 100 * fraction); }

std::string inBytes(double bytes) {
  const char* unit = "B";
  for (const char* larger : {"kB", "MB", "GB", "TB"}) {
    if (bytes < 999.5) break;
    bytes /= 1000;
    unit = larger;
  }
  return fmt::format("{:.3g} {}", bytes, unit);
}

std::string inTime(double seconds) {
  if (seconds >= 7200) return fmt::format("{:.1f} h", seconds / 3600);
  if (seconds >= 120) return fmt::format("{:.3g} min", seconds / 60);
  if (seconds >= 0.9995 || seconds == 0) return fmt::format("{:.3g} s", seconds);
  if (seconds >= 0.9995e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  return fmt::format("{:.3g} µs", seconds * 1e6);
}

std::string card(std::string_view title, std::string_view note, std::string_view body) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title, note, body);
}

std::string page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}</body></html>
)",
                     escaped(title), style, body);
}

}  // namespace abele::train
