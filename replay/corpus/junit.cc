#include <pugixml.hpp>
#include <sstream>

#include "replay/corpus/summary.h"
#include "replay/report/exit_status.h"
#include "replay/report/json.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

// XML cannot hold control characters at all, not even escaped.
void Set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = Printable(value).c_str();
}

void AddCase(pugi::xml_node suite, const pb::Case& one) {
  pugi::xml_node test = suite.append_child("testcase");
  Set(test, "classname", one.gpu().empty() ? "gemmrepro" : one.gpu());
  Set(test, "name", one.name());
  Set(test, "time", Format("{:.3f}", one.seconds()));
  const std::string result = EnumWord(pb::Standing_descriptor(), one.result());
  if (one.result() >= pb::STANDING_AVOIDED && one.result() != pb::STANDING_SKIPPED) {
    if (!one.reason().empty())
      test.append_child("system-out").text() = Printable(result + ": " + one.reason()).c_str();
    return;
  }
  if (one.result() == pb::STANDING_SKIPPED)
    return Set(test.append_child("skipped"), "message", one.reason());
  pugi::xml_node trouble =
      test.append_child(one.result() == pb::STANDING_ERROR ? "error" : "failure");
  Set(trouble, "type", result);
  Set(trouble, "message", one.reason());
  trouble.text() =
      Printable(Format("{}: {} {}", one.file(), Sentence(one.reason()), one.verdict().summary()))
          .c_str();
}

}  // namespace

std::string JunitXml(const pb::CorpusReport& report) {
  // Whoever reads only this file must not see green where nothing was decided.
  const int undecided = report.exit_code() == kExitUndecided && !report.has_shard() ? 1 : 0;
  const pb::Totals& totals = report.totals();
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  Set(suite, "name", "gemmrepro corpus");
  suite.append_attribute("tests") = report.cases_size() + undecided;
  suite.append_attribute("failures") = totals.regressed() + totals.fixed();
  suite.append_attribute("errors") = totals.error() + undecided;
  suite.append_attribute("skipped") = totals.skipped();
  Set(suite, "time", Format("{:.3f}", report.seconds()));
  for (const pb::Case& one : report.cases()) AddCase(suite, one);
  if (undecided != 0) {
    pb::Case nothing;
    nothing.set_name("the corpus");
    nothing.set_reason("every bundle was skipped");
    AddCase(suite, nothing);
  }
  std::ostringstream out;
  document.save(out, "  ");
  return out.str();
}

}  // namespace gemmrepro
