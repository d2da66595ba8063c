// --verify: whether what a check of the program's own data has found is worth a bundle.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "capture/checks/pending_checks.h"
#include "capture/checks/tested_calls.h"

namespace gemmrepro {

class Verifier {
 public:
  // Gives the work a bench in the call's context, if the thread can have one now.
  using WithBench = std::function<void(const std::function<void(TestBench&)>&)>;

  Verifier(Counters& counters, TestedCalls& tested) : counters_(counters), tested_(tested) {}

  // Both return an incident with no call in it.

  // Tests the call again, if `seen` is suspicious.
  std::optional<Incident> Confirm(const Event& event, const Judgement& seen, const Options& options,
                                  const WithBench& with_bench);
  std::optional<Incident> Conclude(const PendingCheck& check, const Options& options,
                                   const WithBench& with_bench);

 private:
  // Of a distinct call: a suspicion of it proved false, or it has its bundle.
  enum class Suspicion : uint8_t { kNone, kCleared, kReported };

  std::optional<Rerun> DifferenceIn(const PendingCheck& check, const WithBench& with_bench);

  Counters& counters_;
  TestedCalls& tested_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Suspicion> suspicions_;
  std::unordered_map<uint64_t, bool> repeats_its_bits_;
};

}  // namespace gemmrepro
