#include "replay/report/recording_summary.h"

#include <algorithm>

#include "capture/bundling/check_coverage.h"
#include "core/base/error.h"
#include "replay/record/log_gaps.h"
#include "replay/report/phrases.h"
#include "replay/report/reports.h"

namespace gemmrepro {
namespace {

pb::RunFinding RunFindingOf(const RunResult::Failure& failure) {
  pb::RunFinding finding;
  finding.set_trigger(static_cast<pb::Trigger>(failure.trigger));
  finding.set_fatal(failure.fatal);
  finding.set_recovered(failure.is_recovered());
  finding.set_occurrences(failure.occurrences);
  finding.mutable_ranks()->Assign(failure.ranks.begin(), failure.ranks.end());
  if (failure.bundle.empty()) return finding;
  try {
    const Bundle bundle = Bundle::Open(failure.bundle);
    const pb::Report report = ReportOn("record", failure.bundle, bundle);
    finding.set_bundle(Printable(failure.bundle));
    finding.set_call(CallText(report.call()));
    finding.set_what(RecordedText(bundle.manifest(), report.event()));
    finding.set_guarding(bundle.manifest().events(report.event()).observed().guarding());
    finding.set_cause(report.verdict().cause());
    finding.set_confidence(report.verdict().confidence());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another rank has just taken it back.
  }
  return finding;
}

void AddOmission(google::protobuf::RepeatedPtrField<pb::Omission>& list, const char* kind,
                 int64_t count, const std::string& reason) {
  if (count <= 0) return;
  pb::Omission& omission = *list.Add();
  omission.set_kind(kind);
  omission.set_count(count);
  omission.set_reason(reason);
}

void AddGapsOfLog(const Account& account, pb::RecordSummary& summary) {
  Account::Facts gaps = account.Noted(log_gap::kLogKey);
  const auto add = [&](const char* kind, const char* gap, const std::string& reason) {
    AddOmission(*summary.mutable_unchecked(), kind, gaps[gap], reason);
  };
  if (summary.processes() > 0) {
    add("log_only", log_gap::kAlways,
        "cuBLASLt's log has no statuses and no results. It misses a GPU's fault, a refusal at the "
        "launch itself, and the classic calls that cuBLAS refuses or runs without cuBLASLt");
  }
  add("log_unexplained", log_gap::kUnexplained,
      Format("cuBLASLt ran nothing for {}, and its log does not say whether that was a failure",
             Count(gaps[log_gap::kUnexplained], "call")));
  add("log_earlier_processes", log_gap::kDismissedProcesses,
      Format("the last calls of {} that ended earlier were not kept. If the failure was there, "
             "record with --all",
             Count(gaps[log_gap::kDismissedProcesses], "program")));
  add("log_incomplete", log_gap::kSkippedBytes,
      Format("{} of the log went unread: the program wrote it faster than `record` could read",
             RoundBytes(gaps[log_gap::kSkippedBytes])));
  add("log_incomplete", log_gap::kUnreadableLines,
      Format("{} of the log could not be read", Count(gaps[log_gap::kUnreadableLines], "line")));
  add("log_incomplete", log_gap::kFullDisk,
      "lines of the log may be lost: the disk of TMPDIR was full");
  add("log_incomplete", log_gap::kTruncations,
      "lines of the log may be lost: it had to be truncated, since the file system of TMPDIR "
      "cannot punch holes");
}

void AddUnchecked(const RunResult& result, const Options& options, pb::RecordSummary& summary) {
  const Account& account = result.account;
  auto& list = *summary.mutable_unchecked();
  for (const auto& [function, count] : account.Noted("uncaptured")) {
    AddOmission(list, "not_captured", count,
                Format("{} to {} could not be captured", Count(count, "call"), function));
  }
  AddGapsOfLog(account, summary);
  for (const Unchecked& x : UncheckedIn(account, options))
    AddOmission(list, x.kind, x.count, x.reason);
  AddOmission(list, "still_running", result.still_running,
              Format("{} of the command's processes still {}; only the failures so far are counted",
                     Digits(result.still_running), result.still_running == 1 ? "runs" : "run"));
  for (const auto& [out, count] : account.Noted("nested")) {
    AddOmission(list, "other_record", count,
                Format("another `record` inside the command took over, and wrote to {}", out));
  }
  AddOmission(list, "nothing_intercepted", summary.processes() + result.still_running == 0 ? 1 : 0,
              "no call to cuBLAS was intercepted");
}

const char* WordForLoss(Counter reason) {
  switch (reason) {
    case Counter::kOverMaxBundles:
      return "max_bundles";
    case Counter::kOverMaxBytes:
      return "max_bytes";
    case Counter::kOverPackLimit:
      return "pack_limit";
    case Counter::kUnwritable:
      return "write_failed";
    default:
      return "deleted";
  }
}

}  // namespace

pb::RecordSummary SummaryOf(const RunResult& result, const Options& options) {
  const Account& account = result.account;
  pb::RecordSummary summary;
  summary.set_command("record");
  summary.set_processes(account[Counter::kProcesses]);
  summary.set_gemms(account[Counter::kGemms]);
  summary.set_verified(account[Counter::kVerified]);
  pb::Checks& checks = *summary.mutable_checks();
  checks.set_tested(account[Counter::kTested]);
  checks.set_cached(account[Counter::kPassedBefore]);
  checks.set_covered(account[Counter::kCoveredByTest]);
  checks.set_rerun(account[Counter::kRerun]);
  checks.set_scanned(account[Counter::kScanned]);
  checks.set_steered(account[Counter::kSteered]);
  checks.set_not_cured(account[Counter::kNotCured]);
  for (const RunResult::Failure& failure : result.failures)
    *summary.add_findings() = RunFindingOf(failure);
  summary.set_selected_files(std::ssize(result.selected));
  summary.set_packed_calls(result.packs.calls);
  for (const std::string& path : result.packs.paths) summary.add_packs(Printable(path));
  AddUnchecked(result, options, summary);
  for (const Loss& loss : result.losses)
    AddOmission(*summary.mutable_dropped(), WordForLoss(loss.reason), loss.count, loss.text);
  const int64_t bare = account[Counter::kPackedWithoutOperands];
  AddOmission(*summary.mutable_dropped(), "operands", bare,
              Format("{} went into packs, which hold no operands; --max-bundles allows more files",
                     Count(bare, "call")));
  summary.set_cut_short(!result.losses.empty());
  return summary;
}

void AddOtherRanks(const pb::RecordSummary& others, pb::RecordSummary& summary) {
  const pb::RecordSummary own = summary;
  summary.MergeFrom(others);  // Joins the lists.
  summary.clear_program_exit_code();
  summary.clear_program_signal();
  summary.set_exit_code(std::max(own.exit_code(), others.exit_code()));
  summary.set_processes(Plus(own.processes(), others.processes()));
  summary.set_gemms(Plus(own.gemms(), others.gemms()));
  summary.set_verified(Plus(own.verified(), others.verified()));
  const auto& fields = *pb::Checks::GetReflection();
  for (int i = 0; i < pb::Checks::descriptor()->field_count(); ++i) {
    const auto* field = pb::Checks::descriptor()->field(i);
    fields.SetInt64(
        summary.mutable_checks(), field,
        Plus(fields.GetInt64(own.checks(), field), fields.GetInt64(others.checks(), field)));
  }
  summary.set_selected_files(Plus(own.selected_files(), others.selected_files()));
  summary.set_packed_calls(Plus(own.packed_calls(), others.packed_calls()));
  std::ranges::sort(*summary.mutable_ranks());
  std::stable_partition(summary.mutable_findings()->pointer_begin(),
                        summary.mutable_findings()->pointer_end(),
                        [](const pb::RunFinding* finding) { return finding->fatal(); });
}

void NoteMissingRanks(int world_size, pb::RecordSummary& summary) {
  constexpr const char* kKind = "other_ranks";
  auto& list = *summary.mutable_unchecked();
  const auto outdated = std::ranges::find(list, kKind, &pb::Omission::kind);
  if (outdated != list.end()) list.erase(outdated);
  const int missing = summary.ranks().empty() ? 0 : world_size - summary.ranks_size();
  AddOmission(list, kKind, missing,
              Format("it does not cover {} of the job's {} ranks", missing, world_size));
}

}  // namespace gemmrepro
