#include "replay/report/junit.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "core/base/text.h"

namespace gemmrepro {
namespace {

// XML cannot hold control characters at all, not even escaped.
void SetXmlAttribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = Printable(value).c_str();
}

void AddJunitTest(pugi::xml_node suite, const JunitTest& test) {
  pugi::xml_node node = suite.append_child("testcase");
  SetXmlAttribute(node, "classname", test.group);
  SetXmlAttribute(node, "name", test.name);
  SetXmlAttribute(node, "time", Format("{:.3f}", test.seconds));
  if (test.state == JunitTest::kSkipped) {
    SetXmlAttribute(node.append_child("skipped"), "message", test.message);
  } else if (test.state != JunitTest::kPassed) {
    pugi::xml_node problem =
        node.append_child(test.state == JunitTest::kFailed ? "failure" : "error");
    SetXmlAttribute(problem, "type", test.type);
    SetXmlAttribute(problem, "message", test.message);
    problem.text() = Printable(test.text).c_str();
  } else if (!test.text.empty()) {
    node.append_child("system-out").text() = Printable(test.text).c_str();
  }
}

}  // namespace

std::string JunitSuite(const std::string& name, double seconds,
                       const std::vector<JunitTest>& tests) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  SetXmlAttribute(suite, "name", name);
  suite.append_attribute("tests") = tests.size();
  for (const auto& [attribute, state] : {std::pair{"failures", JunitTest::kFailed},
                                         {"errors", JunitTest::kError},
                                         {"skipped", JunitTest::kSkipped}})
    suite.append_attribute(attribute) = std::ranges::count(tests, state, &JunitTest::state);
  SetXmlAttribute(suite, "time", Format("{:.3f}", seconds));
  for (const JunitTest& test : tests) AddJunitTest(suite, test);
  std::ostringstream out;
  document.save(out, "  ");
  return out.str();
}

}  // namespace gemmrepro
