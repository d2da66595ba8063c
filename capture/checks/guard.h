// What --guard knows of one call: which algorithms it must not run with, and which to use instead.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "capture/checks/test_bench.h"
#include "capture/options/options.h"
#include "core/call/arguments.h"
#include "core/rules/known_bugs.h"
#include "core/run/algorithm_space.h"

namespace gemmrepro {

// The same product as a call of cublasLtMatmul, with an algorithm of its own.
struct Replacement {
  CallSpec call;
  Handles handles;  // For a classic call.
  bool was_tested = false;

  // As it is made with the operands of the program's call.
  Call For(const Call& real) const;
  // Makes it in the place of the program's call, which `real` describes. Returns its status.
  int Launch(const Cublas& cublas, Queue queue, const Call& real, const Arguments& arguments) const;
};

class Guard {
 public:
  // `rejected` are replacements that have passed their test, and then failed on the program's data.
  Guard(TestBench& bench, const Options& options, const Call& call,
        std::vector<Config> rejected = {});

  // What says that the call will fault or hang, or else names it: a known bug, or a rule. It is
  // found without running the call. Empty for nothing.
  std::string WhyNotToRun();
  // A known bug that says that its result is wrong, for a call that cannot be tested.
  std::string WhyItIsWrong();

  // The first algorithm, in an order that only the call and the machine decide, that passes `runs`
  // tests. With `may_go_untested`, one that cannot be tested will do.
  std::optional<Replacement> FindReplacement(int runs, bool may_go_untested);
  // The first rule with `always` that fits the call, or null. Such a rule forbids nothing.
  const GuardRule* holding_rule() const { return holding_rule_; }
  // That rule's algorithm, if it takes the call and passes its test.
  std::optional<Replacement> TryHeldAlgorithm();
  // The one under test when the GPU faulted, if it did.
  const std::optional<Replacement>& faulted() const { return faulted_; }

 private:
  std::optional<Config> ExpectedAlgorithm();
  const KnownBug* BugOf(const Config& config, bool only_grave) const;
  bool IsAllowed(const Candidate& candidate, const Case& lt) const;
  std::vector<Candidate> LikelyCandidates(const AlgorithmSpace& space, const Case& lt) const;
  // Of those that have not been tried.
  std::optional<Replacement> FirstToPass(const std::vector<Candidate>& candidates, Case lt,
                                         int runs, bool may_go_untested);

  TestBench& bench_;
  const Call& call_;
  std::vector<Config> rejected_;
  std::optional<Replacement> faulted_;
  std::vector<const KnownBug*> bugs_;  // Those of one algorithm.
  std::vector<const GuardRule*> rules_;
  const GuardRule* holding_rule_ = nullptr;
  std::set<std::array<int32_t, kKnobs.size()>> tried_;
};

}  // namespace gemmrepro
