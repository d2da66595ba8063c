#include <pugixml.hpp>
#include <sstream>

#include "replay/corpus/summary.h"
#include "replay/report/exit_status.h"
#include "replay/report/json.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

// XML cannot hold control characters at all, not even escaped.
void SetXmlAttribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = Printable(value).c_str();
}

std::string StandingWord(const pb::Case& one) {
  return EnumWord(pb::Standing_descriptor(), one.result());
}

// Fills in an <error> or a <failure>.
void DescribeProblem(pugi::xml_node problem, const pb::Case& one) {
  SetXmlAttribute(problem, "type", StandingWord(one));
  SetXmlAttribute(problem, "message", one.reason());
  problem.text() =
      Printable(Format("{}: {} {}", one.file(), Sentence(one.reason()), one.verdict().summary()))
          .c_str();
}

void AddCase(pugi::xml_node suite, const pb::Case& one) {
  pugi::xml_node test = suite.append_child("testcase");
  SetXmlAttribute(test, "classname", one.gpu().empty() ? "gemmrepro" : one.gpu());
  SetXmlAttribute(test, "name", one.name());
  SetXmlAttribute(test, "time", Format("{:.3f}", one.seconds()));
  switch (one.result()) {
    case pb::STANDING_AVOIDED:
    case pb::STANDING_KNOWN_FAILURE:
    case pb::STANDING_PASSED:
      // To JUnit these all pass, so only their output can tell them apart.
      if (!one.reason().empty())
        test.append_child("system-out").text() =
            Printable(StandingWord(one) + ": " + one.reason()).c_str();
      break;
    case pb::STANDING_SKIPPED:
      SetXmlAttribute(test.append_child("skipped"), "message", one.reason());
      break;
    case pb::STANDING_REGRESSED:
    case pb::STANDING_FIXED:
      DescribeProblem(test.append_child("failure"), one);
      break;
    case pb::STANDING_ERROR:
    default:
      DescribeProblem(test.append_child("error"), one);
  }
}

pb::Case ErrorOfWhole(const std::string& name, const std::string& reason) {
  pb::Case error;
  error.set_name(name);
  error.set_result(pb::STANDING_ERROR);
  error.set_reason(reason);
  return error;
}

// A CI system shows a suite of skipped tests as a success, and knows nothing of tests that are
// missing. So for each of those, one more test is added, as an error.
std::vector<pb::Case> AddedErrors(const pb::CorpusReport& report) {
  std::vector<pb::Case> errors;
  // A single shard cannot tell whether the whole corpus was skipped.
  if (WasAllSkipped(report) && !report.has_shard())
    errors.push_back(ErrorOfWhole("the corpus", "every bundle was skipped"));
  for (const std::string& why : report.cut_short())
    errors.push_back(ErrorOfWhole("the recording", "it was cut short: " + why));
  return errors;
}

}  // namespace

std::string JunitXml(const pb::CorpusReport& report) {
  const std::vector<pb::Case> added = AddedErrors(report);
  const int added_errors = static_cast<int>(added.size());
  const pb::Totals& totals = report.totals();
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  SetXmlAttribute(suite, "name", "gemmrepro corpus");
  suite.append_attribute("tests") = report.cases_size() + added_errors;
  suite.append_attribute("failures") = totals.regressed() + totals.fixed();
  suite.append_attribute("errors") = totals.error() + added_errors;
  suite.append_attribute("skipped") = totals.skipped();
  SetXmlAttribute(suite, "time", Format("{:.3f}", report.seconds()));
  for (const pb::Case& one : report.cases()) AddCase(suite, one);
  for (const pb::Case& one : added) AddCase(suite, one);
  std::ostringstream out;
  document.save(out, "  ");
  return out.str();
}

}  // namespace gemmrepro
