// `diff`, of two bundles or of two traced runs.
#include "core/base/error.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/cli/input.h"
#include "replay/compare/compare_operands.h"
#include "replay/compare/compare_traces.h"
#include "replay/report/diff_report.h"
#include "replay/report/json.h"
#include "replay/report/trace_report.h"

namespace gemmrepro {
namespace {

pb::Report DiffOfBundles(const BundleArguments& arguments, const std::string& second_file) {
  const Bundle first = OpenInput(arguments.file);
  const Bundle second = OpenInput(second_file);
  const auto side_of = [&](const Bundle& bundle) {
    PoolOptions options = PoolOptionsOf(arguments, bundle);
    options.refuses_known_hangs = true;
    return DiffSide{bundle,
                    FindAlgorithmThatRan(bundle, [&] { return std::make_unique<Pool>(options); })};
  };
  return DiffReport({side_of(first), side_of(second)}, CompareOperands(first, second));
}

}  // namespace

int RunDiff(const BundleArguments& arguments, const std::string& second_file) {
  const bool has_traces = NamesTraces(arguments.file) || NamesTraces(second_file);
  const pb::Report report = has_traces ? TraceReport(CompareTraces(arguments.file, second_file))
                                       : DiffOfBundles(arguments, second_file);
  if (arguments.json)
    Print(ToJson(report));
  else
    PrintDocument(has_traces ? TraceDocument(report) : DiffDocument(report));
  return 0;
}

}  // namespace gemmrepro
