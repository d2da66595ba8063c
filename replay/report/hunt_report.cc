#include "replay/report/hunt_report.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/rules/known_bugs.h"
#include "proto/read/convert.h"
#include "replay/report/exit_status.h"
#include "replay/report/search_words.h"
#include "replay/search/hunt/hunt_book.h"
#include "replay/search/hunt/sweep.h"

namespace gemmrepro {
namespace {

int64_t CountAt(const google::protobuf::Map<int32_t, int64_t>& counts, int64_t key) {
  const auto found = counts.find(static_cast<int32_t>(key));
  return found != counts.end() ? found->second : 0;
}

void AddCovered(std::string_view name, int64_t runs, pb::Covered& covered) {
  covered.set_name(std::string(name));
  covered.set_runs(runs);
}

void ListWhatRan(const pb::HuntTally& tally, pb::HuntCoverage& coverage) {
  for (int entry = 0; entry < std::ssize(kEntries); ++entry) {
    if (IsGemm(static_cast<Entry>(entry)))
      AddCovered(SourceName(kEntries[entry].symbol), CountAt(tally.entries(), entry),
                 *coverage.add_entry_points());
  }
  for (const Word& epilogue : WordsOf(Vocabulary::kEpilogue))
    AddCovered(epilogue.name, CountAt(tally.epilogues(), epilogue.value),
               *coverage.add_epilogues());
  for (const TraitInfo& trait : kTraits)
    AddCovered(trait.name, CountAt(tally.traits(), static_cast<int>(trait.key)),
               *coverage.add_traits());
  for (const auto& [type, runs] : std::map(tally.input_types().begin(), tally.input_types().end()))
    AddCovered(TypeName(type), runs, *coverage.add_input_types());
  for (const auto& [id, runs] : std::map(tally.algorithms().begin(), tally.algorithms().end()))
    AddCovered(std::to_string(id), runs, *coverage.add_algorithms());
  for (const auto& [device, runs] : std::map(tally.devices().begin(), tally.devices().end()))
    AddCovered(std::to_string(device), runs, *coverage.add_gpus());
}

pb::HuntCoverage CoverageOf(const pb::HuntTally& tally) {
  pb::HuntCoverage x;
  x.set_calls(tally.calls());
  for (const auto& [number, runs] : tally.results()) {
    const auto result = static_cast<Result>(number);
    if (result == Result::kPassed || IsFailure(result))
      x.set_runs_checked(x.runs_checked() + runs);
    else if (result == Result::kRejected)
      x.set_runs_refused(runs);
    else if (result == Result::kNotRun)
      x.set_runs_avoided(runs);
    else
      x.set_runs_undecided(x.runs_undecided() + runs);
  }
  x.set_calls_excluded(tally.excluded());
  x.set_workers_lost(tally.lost_workers());
  x.set_seconds_surveying(tally.seconds_surveying());
  x.set_seconds_lost(tally.seconds_lost());
  ListWhatRan(tally, x);
  return x;
}

// Values at which a call did not pass, each with the gravest thing that is known of it.
class ValueStandings {
 public:
  void Add(int64_t value, Result result) {
    (IsFailure(result)             ? failing_
     : result == Result::kRejected ? refused_
                                   : undecided_)
        .insert(value);
  }

  pb::ValueLists Lists() const {
    pb::ValueLists lists;
    lists.mutable_failing()->Add(failing_.begin(), failing_.end());
    for (const int64_t value : refused_) {
      if (!failing_.contains(value)) lists.add_refused(value);
    }
    for (const int64_t value : undecided_) {
      if (!failing_.contains(value) && !refused_.contains(value)) lists.add_undecided(value);
    }
    return lists;
  }

 private:
  std::set<int64_t> failing_, refused_, undecided_;
};

std::string SweptCallText(const pb::SweptCall& swept) {
  constexpr int64_t kPlaceholder = 1'234'567'891;
  const std::string digits = std::to_string(kPlaceholder);
  std::string text =
      CallText(ToMessage(WithSize(CaseOf(ToCall(swept.call())), swept.dimensions(), kPlaceholder)));
  for (size_t at = text.find(digits); at != std::string::npos; at = text.find(digits))
    text.replace(at, digits.size(), "X");
  return text;
}

void AddSizes(const pb::HuntState& state, pb::HuntReport& report) {
  const pb::HuntPlan& plan = state.plan();
  std::map<int, ValueStandings> of_sizes;
  std::map<std::pair<int, int>, ValueStandings> of_calls;
  const auto add = [&](int64_t number, Result result) {
    const std::optional<SweepPoint> point = PointOf(plan, number);
    if (!point) return;
    of_sizes[point->size].Add(point->value, result);
    of_calls[{point->size, point->call}].Add(point->value, result);
  };
  for (const pb::Mark& mark : state.marks()) add(mark.call(), static_cast<Result>(mark.result()));
  const std::set finished(state.finished_batches().begin(), state.finished_batches().end());
  for (int64_t number = 0, count = CallCount(plan); number < count; ++number) {
    const int64_t batch = number / kCallsInBatch;
    if (batch % state.shards() == state.shard() && !finished.contains(batch))
      add(number, Result::kNotRun);
  }
  for (int index = 0; index < plan.sizes_size(); ++index) {
    const pb::SweptSize& size = plan.sizes(index);
    pb::SizeFindings& shown = *report.add_sizes();
    *shown.mutable_recorded() = size.recorded();
    shown.set_first(size.first());
    shown.set_last(size.last());
    shown.set_step(size.step());
    *shown.mutable_values() = of_sizes[index].Lists();
    for (int call = 0; call < size.calls_size(); ++call) {
      pb::CallFindings& one = *shown.add_calls();
      one.set_call(SweptCallText(size.calls(call)));
      *one.mutable_values() = of_calls[{index, call}].Lists();
    }
  }
  report.set_unswept_calls(plan.unswept_calls());
}

std::string SymptomText(const pb::Outcome& failure, int64_t k) {
  std::string detail = MiscountText(failure, k);
  const std::optional<Role> output = FindRole(failure.judgement().output());
  if (output && output != Role::d) detail = Format("it is in {}", InfoOf(*output).label);
  if (failure.result() == pb::RESULT_OVERRUN) detail = failure.reason();
  return OutcomeText(failure) + (detail.empty() ? "" : ": " + detail);
}

int ExitCodeOfHunt(const pb::HuntReport& report) {
  const bool has_gaps = std::ranges::any_of(report.sizes(), [](const pb::SizeFindings& x) {
    return x.values().refused_size() + x.values().undecided_size() > 0;
  });
  if (!report.kinds().empty()) return kExitFailed;
  const pb::HuntCoverage& x = report.coverage();
  // A shard may have had no calls to make. A few runs are always refused, but never a third.
  const bool has_checked_little = (x.runs_checked() == 0 && report.shard().empty()) ||
                                  2 * (x.runs_refused() + x.runs_undecided()) > x.runs_checked();
  const bool is_undecided = has_gaps || has_checked_little || !report.unconfirmed().empty() ||
                            !report.cut_short().empty();
  return is_undecided ? kExitUndecided : kExitPassed;
}

}  // namespace

pb::FoundKind KindInWords(const pb::Kind& kind, const Bundle& bundle, const pb::HuntState& state) {
  const pb::Manifest& manifest = bundle.manifest();
  pb::FoundKind found;
  found.set_name(kind.name());
  found.set_file(Printable(bundle.name()));
  *found.mutable_call() = bundle.subject().call();
  found.set_result(kind.signs(0).manner().result());
  found.set_symptom(SymptomText(kind.outcome(), found.call().k()));
  found.set_failures(kind.failures());
  found.set_device(kind.device());
  found.set_is_of_one_gpu(kind.is_of_one_gpu());
  found.set_is_flaky(kind.is_flaky());
  for (const pb::Event& event : manifest.events()) {
    if (manifest.events_size() > 1) *found.add_suspects() = event.call();
  }
  if (!manifest.notes().empty()) found.set_origin(manifest.notes(0));
  std::set<int> ids;
  std::set<std::string> types;
  for (const pb::Sign& sign : kind.signs()) {
    if (sign.algorithm() != kAnyValue) ids.insert(sign.algorithm());
    types.insert(TypeName(sign.input_type()));
    const pb::Result result = sign.manner().result();
    if (result != found.result() && std::ranges::count(found.other_results(), result) == 0)
      found.add_other_results(result);
  }
  if (kind.is_isolated()) {
    for (const Trait trait : CommonNeeds(kind).List())
      found.add_needs(std::string(InfoOf(trait).name));
    found.mutable_algorithm_ids()->Add(ids.begin(), ids.end());
    found.mutable_input_types()->Add(types.begin(), types.end());
  }
  for (const KnownBug* bug : KnownBugsOf(state.cublas_version(), state.capability())) {
    if (bug->id == kind.known_bug()) *found.mutable_known_bug() = KnownBugInWords(*bug);
  }
  const pb::Findings& findings = manifest.findings();
  if (!Failed(findings.baseline())) return found;
  found.set_symptom(SymptomText(findings.baseline(), found.call().k()));
  found.set_trigger(TriggerText(findings));
  // A bisection knows which algorithms fail, and so knows better.
  found.clear_known_bug();
  if (findings.has_known_bug()) *found.mutable_known_bug() = findings.known_bug();
  return found;
}

pb::HuntReport ReportOnHunt(const pb::HuntState& state,
                            const std::function<Bundle(const std::string&)>& open) {
  pb::HuntReport report;
  report.set_command("hunt");
  *report.mutable_machines() = state.machines();
  report.set_seconds(state.seconds());
  *report.mutable_cut_short() = state.obstacles();
  if (state.shards() > 1) report.set_shard(Format("{}/{}", state.shard(), state.shards()));
  if (state.was_ended_by_hang())
    report.add_cut_short("a call hung, which ends a hunt unless it has --past-hangs");
  for (const pb::Kind& kind : state.kinds()) {
    *(kind.is_unconfirmed() ? report.add_unconfirmed() : report.add_kinds()) =
        KindInWords(kind, open(kind.name()), state);
  }
  *report.mutable_coverage() = CoverageOf(state.tally());
  *report.mutable_coverage()->mutable_gpus_left_out() = state.devices_left_out();
  if (IsSweep(state))
    AddSizes(state, report);
  else
    *report.mutable_seeds() = state.seeds();
  report.set_exit_code(ExitCodeOfHunt(report));
  return report;
}

}  // namespace gemmrepro
