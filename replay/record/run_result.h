// What a recording, or a whole run, came to.
#pragma once

#include <string>
#include <vector>

#include "capture/bundling/retirement.h"
#include "replay/dump/culprit.h"

namespace gemmrepro {

struct RunResult {
  struct Failure : Account::Finding {
    std::string bundle;  // Empty if it has none.
  };

  Account account;
  // The fatal ones first, then those that lasted, then by gravity, then in the order in which they
  // were written.
  std::vector<Failure> failures;
  // The single files of calls that were selected, or saved on request.
  std::vector<std::string> selected;
  std::vector<Loss> losses;
  Packs packs;
  int64_t still_running = 0;  // Processes that outlive the command, and are not counted here.

  // Whether cuBLAS, or the GPU, let the program down. A refusal is not that, nor a death elsewhere,
  // nor an overflow that it got over.
  bool HasFaultOrWrongResult() const;
};

// `out` is the output folder, as the user named it.
RunResult ResultOf(Account account, const std::vector<Ledger::Listed>& bundles,
                   const std::string& out);

// These rewrite bundles, with what only the end of the run can tell.
void AddOccurrencesToBundles(const ClosedRun& run, const std::string& out, const Complain& warn);
void NameCulpritInBundles(const RunResult& result, const std::vector<Culprit>& culprits,
                          const Complain& warn);

}  // namespace gemmrepro
