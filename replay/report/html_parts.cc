#include "replay/report/html_parts.h"

namespace gemmrepro {
namespace {

constexpr std::string_view kStyle =
#include "replay/report/page.inc"
    ;

}  // namespace

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : Printable(text)) {
    escaped += Contains("&<>\"'", {&letter, 1}) ? Format("&#{};", static_cast<int>(letter))
                                                : std::string(1, letter);
  }
  return escaped;
}

std::string SectionsHtml(std::span<const Section> sections) {
  std::string html = "<dl>";
  for (const Section& section : sections) {
    std::vector<std::string> lines;
    if (!section.lead.empty()) lines.push_back(Escaped(section.lead));
    for (const auto& [name, value] : section.facts) {
      lines.push_back(name == "$"    ? Format("<code>{}</code>", Escaped(value))
                      : name.empty() ? Escaped(value)
                                     : Format("{}: {}", Escaped(name), Escaped(value)));
    }
    html += Format("<dt>{}</dt><dd>{}</dd>\n", Escaped(section.title), Join(lines, "<br>"));
  }
  return html + "</dl>\n";
}

std::string PageHtml(std::string_view title, std::string_view headline, std::string_view body) {
  return Format(
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width,initial-scale=1\">\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<title>{0}</title><style>{1}</style>\n<p class=note>gemmrepro: "
      "{0}</p><h1>{2}</h1>\n{3}</html>\n",
      Escaped(title), kStyle, Escaped(headline), body);
}

}  // namespace gemmrepro
