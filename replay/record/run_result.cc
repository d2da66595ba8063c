#include "replay/record/run_result.h"

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/one_of.h"
#include "proto/read/bundle.h"

namespace gemmrepro {
namespace {

// `change` returns whether it has changed anything.
template <class Change>
void AmendBundle(const std::string& path, const Complain& warn, const Change& change) {
  try {
    if (!std::filesystem::exists(path)) return;
    const Bundle bundle = Bundle::Open(path);
    if (pb::Manifest manifest = bundle.manifest(); change(manifest))
      bundle.SaveWith(manifest, path);
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

}  // namespace

bool RunResult::HasFaultOrWrongResult() const {
  return account[Counter::kStopsInsideCublas] > 0 ||
         std::ranges::any_of(failures, [](const Failure& failure) {
           return !failure.is_recovered() &&
                  IsOneOf(static_cast<pb::Trigger>(failure.trigger), pb::TRIGGER_WRONG_RESULT,
                          pb::TRIGGER_NON_FINITE_OUTPUT, pb::TRIGGER_MISTAKE, pb::TRIGGER_RACE,
                          pb::TRIGGER_DEVICE_FAULT, pb::TRIGGER_HANG);
         });
}

RunResult ResultOf(Account account, const std::vector<Ledger::Listed>& bundles,
                   const std::string& out) {
  RunResult result{.account = std::move(account)};
  result.losses = LossesOf(result.account);
  std::map<uint64_t, Account::Finding> findings = result.account.findings();
  const auto is_failure = [](const Account::Finding& finding) {
    return !IsOneOf(static_cast<pb::Trigger>(finding.trigger), pb::TRIGGER_SELECTED,
                    pb::TRIGGER_REQUESTED);
  };
  for (const Ledger::Listed& bundle : bundles) {
    std::string path = std::filesystem::path(out) / bundle.name;
    const auto finding = findings.find(bundle.signature);
    // A process tallies only its first few thousand selected calls.
    const bool is_untallied = finding == findings.end() && bundle.gravity == Gravity::kSelected &&
                              result.account[Counter::kFilesWritten] > std::ssize(result.selected);
    std::error_code ignored;
    if ((finding == findings.end() && !is_untallied) || !std::filesystem::exists(path, ignored))
      continue;
    if (is_untallied || !is_failure(finding->second))
      result.selected.push_back(std::move(path));
    else
      result.failures.push_back({finding->second, std::move(path)});
    findings.erase(bundle.signature);
  }
  for (const auto& [signature, finding] : findings) {
    if (is_failure(finding)) result.failures.push_back({finding, ""});
  }
  std::ranges::stable_sort(result.failures, std::greater(), [](const RunResult::Failure& failure) {
    // Of the processes that died, one that had a fault is likelier to have brought the rest down.
    return std::tuple(failure.fatal, !failure.is_recovered(), GravityOf(failure.trigger),
                      failure.trigger == pb::TRIGGER_DEVICE_FAULT);
  });
  return result;
}

void AddOccurrencesToBundles(const ClosedRun& run, const std::string& out, const Complain& warn) {
  for (const Ledger::Listed& bundle : run.bundles) {
    const auto found = run.account.findings().find(bundle.signature);
    if (found == run.account.findings().end()) continue;
    const Account::Finding& finding = found->second;
    if (finding.occurrences <= 1 && !finding.is_recovered()) continue;
    AmendBundle(std::filesystem::path(out) / bundle.name, warn, [&](pb::Manifest& manifest) {
      manifest.set_recovered(finding.is_recovered());
      manifest.set_occurrences(finding.occurrences);
      manifest.mutable_ranks()->Assign(finding.ranks.begin(), finding.ranks.end());
      return true;
    });
  }
}

void NameCulpritInBundles(const RunResult& result, const std::vector<Culprit>& culprits,
                          const Complain& warn) {
  std::set<std::string> kernels;
  for (const Culprit& culprit : culprits) kernels.insert(culprit.kernel);
  kernels.erase("");
  for (const RunResult::Failure& failure : result.failures) {
    if (failure.trigger != pb::TRIGGER_DEVICE_FAULT || failure.bundle.empty()) continue;
    AmendBundle(failure.bundle, warn, [&](pb::Manifest& manifest) {
      // Where each rank has a `record` of its own, another may have named the kernel already.
      if (kernels.empty() && manifest.recorded_with().culprit()) return false;
      manifest.mutable_recorded_with()->set_culprit(true);
      const pb::Launches& launches = manifest.launches();
      const bool has_own_name = launches.exact() && launches.suspects_size() == 1 &&
                                !launches.suspects(0).kernel().empty();
      manifest.mutable_process()->set_faulting_kernel(
          has_own_name ? launches.suspects(0).kernel()
                       : Enumerate({kernels.begin(), kernels.end()}, "or"));
      return true;
    });
  }
}

}  // namespace gemmrepro
