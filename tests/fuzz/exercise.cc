#include "tests/fuzz/exercise.h"

#include <cstdio>
#include <cstdlib>

#include "core/base/error.h"
#include "core/call/geometry.h"
#include "proto/read/convert.h"
#include "replay/compare/compare_operands.h"
#include "replay/exchange/export/exports.h"
#include "replay/exchange/share/block.h"
#include "replay/exchange/share/post.h"
#include "replay/report/diff_report.h"
#include "replay/report/differences.h"
#include "replay/report/document.h"
#include "replay/report/html.h"
#include "replay/report/json.h"
#include "replay/report/reports.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

class NoGpu final : public Lab {
 public:
  NoGpu() { hello_.set_no_gpu("there is none"); }

  const pb::Hello& Hello() override { return hello_; }
  std::vector<pb::Outcome> Run(const Batch& /*batch*/) override { std::abort(); }
  Listing List(const ListRequest& /*request*/) override { std::abort(); }
  SurveyResult Survey(const SurveyRequest& /*request*/) override { std::abort(); }
  void Refresh() override {}
  bool Interrupted() const override { return false; }

 private:
  pb::Hello hello_;
};

// For steps that may refuse a sound bundle.
template <class Step>
void Attempt(const Step& step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void CompareWithItself(const Bundle& bundle) {
  const DiffSide side{bundle,
                      FindAlgorithmThatRan(bundle, [] { return std::make_unique<NoGpu>(); })};
  const pb::Report report = DiffReport({side, side}, CompareOperands(bundle, bundle));
  RequirePrintable(TerminalText(DiffDocument(report), false));
  for (const pb::OperandDifference& operand : report.operands().operands())
    Require(operand.differing() == 0, "an operand equals itself");
}

}  // namespace

void Require(bool holds, std::string_view promise) {
  if (holds) return;
  std::fputs(Format("broken: {}\n", promise).c_str(), stderr);
  std::abort();
}

void RequirePrintable(std::string_view text) {
  for (const std::string_view line : Split(text, '\n'))
    Require(Printable(line) == line, "output holds no control characters");
}

void Exercise(const Bundle& bundle) {
  const pb::Manifest& manifest = bundle.manifest();
  pb::Report report;
  try {
    report = ReportOn("inspect", "file", bundle);
    RequirePrintable(TerminalText(DocumentOf(report), false));
    RequirePrintable(ToJson(report));
    Require(!Contains(HtmlPage(report), "<script"), "a page holds no script");
    Require(BundleDifferences(bundle, bundle).empty(), "a bundle equals itself");
  } catch (const Error& error) {
    Require(false, Format("a valid bundle can be shown, but: {}", error.what()));
  }
  Attempt([&] {
    const std::string post = PostWithBlock(bundle).markdown;
    RequirePrintable(post);
    Attempt([&] { return ReadBlock(post); });
  });
  Attempt([&] { RequirePrintable(CudaSource(manifest).text); });
  Attempt([&] { RequirePrintable(TorchScript(manifest).text); });
  Attempt([&] { CompareWithItself(bundle); });
  // A sound bundle may ask for a minute of arithmetic.
  if (bundle.HasOutputs() && TermsOf(ToCall(report.call())) > 100'000) return;
  Attempt([&] {
    NoGpu lab;
    report = ReportOn("replay", "file", bundle, Replay(lab, bundle));
    RequirePrintable(TerminalText(DocumentOf(report), false));
  });
}

}  // namespace gemmrepro
