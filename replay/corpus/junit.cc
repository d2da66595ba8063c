#include "replay/report/junit.h"

#include "replay/corpus/summary.h"
#include "replay/report/json.h"

namespace gemmrepro {
namespace {

JunitTest::State JunitStateOf(pb::Standing standing) {
  if (IsOneOf(standing, pb::STANDING_AVOIDED, pb::STANDING_KNOWN_FAILURE, pb::STANDING_PASSED))
    return JunitTest::kPassed;
  if (IsOneOf(standing, pb::STANDING_REGRESSED, pb::STANDING_FIXED)) return JunitTest::kFailed;
  return standing == pb::STANDING_SKIPPED ? JunitTest::kSkipped : JunitTest::kError;
}

JunitTest JunitTestOf(const pb::Case& one) {
  JunitTest test{.group = one.gpu().empty() ? "gemmrepro" : one.gpu(),
                 .name = one.name(),
                 .seconds = one.seconds(),
                 .state = JunitStateOf(one.result()),
                 .type = EnumWord(pb::Standing_descriptor(), one.result()),
                 .message = one.reason()};
  // To JUnit several standings pass, so only their output can tell them apart.
  if (test.state != JunitTest::kPassed)
    test.text = Format("{}: {} {}", one.file(), Sentence(one.reason()), one.verdict().summary());
  else if (!one.reason().empty())
    test.text = test.type + ": " + one.reason();
  return test;
}

JunitTest ErrorOfWhole(const std::string& name, const std::string& reason) {
  pb::Case error;
  error.set_name(name);
  error.set_result(pb::STANDING_ERROR);
  error.set_reason(reason);
  return JunitTestOf(error);
}

}  // namespace

std::string JunitXml(const pb::CorpusReport& report) {
  std::vector<JunitTest> tests;
  for (const pb::Case& one : report.cases()) tests.push_back(JunitTestOf(one));
  // A CI system shows a suite of skipped tests as a success, and knows nothing of tests that are
  // missing. So for each of those, one more test is added, as an error. A single shard cannot tell
  // whether the whole corpus was skipped.
  if (WasAllSkipped(report) && !report.has_shard())
    tests.push_back(ErrorOfWhole("the corpus", "every bundle was skipped"));
  for (const std::string& why : report.cut_short())
    tests.push_back(ErrorOfWhole("the recording", "it was cut short: " + why));
  return JunitSuite("gemmrepro corpus", report.seconds(), tests);
}

}  // namespace gemmrepro
