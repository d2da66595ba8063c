#include "replay/report/html_parts.h"
#include "replay/report/hunt_report.h"

namespace gemmrepro {
namespace {

// One rectangle for each run of neighbouring values, and never too thin to see.
std::string MarksHtml(const google::protobuf::RepeatedField<int64_t>& values,
                      const pb::SizeFindings& size, std::string_view kind, std::string_view word) {
  const auto width = static_cast<double>(size.last() - size.first() + size.step());
  std::string html;
  for (int first = 0, last = 0; first < values.size(); first = ++last) {
    while (last + 1 < values.size() && values[last + 1] == values[last] + size.step()) ++last;
    html += Format("<i class={} style=\"left:{:.3f}%;width:{:.3f}%\" title=\"{}{}: {}\"></i>", kind,
                   100 * static_cast<double>(values[first] - size.first()) / width,
                   100 * static_cast<double>(values[last] - values[first] + size.step()) / width,
                   Digits(values[first]), last > first ? " to " + Digits(values[last]) : "", word);
  }
  return html;
}

std::string BandHtml(const std::string& name, const pb::ValueLists& values,
                     const pb::SizeFindings& size) {
  return Format("<span>{}</span><div class=\"band pass\">{}{}{}</div>\n", Escaped(name),
                MarksHtml(values.undecided(), size, "none", "undecided"),
                MarksHtml(values.refused(), size, "other", "refused"),
                MarksHtml(values.failing(), size, "fail", "fails"));
}

std::string SizeMapHtml(const pb::SizeFindings& size) {
  std::string html = Format(
      "<h2>X from {0} to {1}</h2><p class=\"note key\">{2}<br><i class=pass></i>passes<i "
      "class=fail></i>fails<i class=other></i>refused<i class=none></i>undecided</p>"
      "<div class=bands><span></span><div class=ends><span>{0}</span><span>{1}</span></div>",
      Digits(size.first()), Digits(size.last()), Escaped(SizeName(size)));
  html += BandHtml("any call", size.values(), size);
  for (const pb::CallFindings& call : size.calls())
    html += BandHtml(call.call(), call.values(), size);
  return html + "</div>\n";
}

}  // namespace

std::string HtmlPage(const pb::HuntReport& report) {
  const Document document = DocumentOf(report);
  std::string maps;
  for (const pb::SizeFindings& size : report.sizes()) maps += SizeMapHtml(size);
  return PageHtml(
      "hunt", document.headline,
      maps + (maps.empty() ? "" : "<h2>Findings</h2>") + SectionsHtml(document.sections));
}

}  // namespace gemmrepro
