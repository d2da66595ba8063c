// What a process counts. The counts lie in its journal, so they are exact however it ends.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "core/base/arithmetic.h"

namespace gemmrepro {

enum class Counter : uint8_t {
  // These are filled in as a journal is retired.
  kProcesses,
  kGemms,
  kGemmsInGraphs,
  kStopsInsideCublas,  // Deaths and hangs with a call in flight.
  // Of the checks.
  kTested,  // Distinct calls, as are the next seven.
  kPassedBefore,
  kUntestable,
  kNotTestedSinceItFaults,
  kSteered,
  kNotCured,
  kNotHeld,             // They fit a rule with `always`, and did not get its algorithm.
  kWithNarrowedInputs,  // Under --verify: f32 inputs that cuBLAS may round to TF32.
  kCoveredByTest,       // GEMMs, as are the rest.
  kNoRoomToTest,
  kReplacementRefused,
  kVerified,
  kUnjudged,
  kNoRoomToCheck,
  kRerun,
  kUnrepeatable,
  kScanned,
  kTraced,
  kTracesStopped,           // Of processes: at --max-bytes, or since the file took no more.
  kOpenWithoutBundle,       // 1 while NaN or Inf goes on that has no bundle yet.
  kRecoveredWithoutBundle,  // Times that NaN or Inf came and went.
  kDeclinedProbes,
  // What was stored.
  kFilesWritten,
  kFilesTakenBack,
  kCallsPacked,
  kPackedWithoutOperands,
  // What was lost, by the reason.
  kOverMaxBundles,
  kOverMaxBytes,
  kOverPackLimit,
  kUnwritable,
  kDeleted,
};
inline constexpr size_t kCounters = static_cast<size_t>(Counter::kDeleted) + 1;
inline constexpr std::array kLosses = {Counter::kOverMaxBundles, Counter::kOverMaxBytes,
                                       Counter::kOverPackLimit, Counter::kUnwritable,
                                       Counter::kDeleted};

class Counters {
 public:
  // Returns the count so far.
  int64_t Add(Counter counter, int64_t count = 1) {
    return Plus(Saturate(counts_[static_cast<size_t>(counter)].fetch_add(count)), count);
  }
  int64_t operator[](Counter counter) const {
    return Saturate(counts_[static_cast<size_t>(counter)]);
  }

 private:
  std::array<std::atomic<int64_t>, kCounters> counts_{};
};

// How much a bundle matters. At a cap, one takes the place of another that matters less.
enum class Gravity : uint8_t {
  kSelected,  // Nothing failed.
  kRefusal,   // cuBLAS returned an error, which the program may well expect.
  kGrave,     // A wrong result, or a bundle that the program asked for.
  kFatal,     // It ended the process, or its context.
};

// Of a field::Trigger.
Gravity GravityOf(unsigned trigger);

struct Occurrences {
  uint64_t signature = 0;
  unsigned trigger = 0;
  int64_t count = 0;
  int64_t recoveries = 0;  // Of NaN or Inf: how many of those the job got over.
};

// How often each distinct failure and each selected call has occurred. Lock-free.
class Tallies {
 public:
  // Returns the count with this one, or 0 if there is no room for another signature. Failures are
  // then counted together, under their trigger's number for a signature.
  int64_t Count(uint64_t signature, unsigned trigger);
  // Gives a failure that has proved fatal a count of its own, from room that is kept for such.
  // Returns whether it had been counted before.
  bool CountAsFatal(uint64_t signature, unsigned trigger);
  void CountRecovery(uint64_t signature, unsigned trigger);
  std::vector<Occurrences> All() const;

 private:
  struct Slot {
    std::atomic<uint64_t> signature;
    std::atomic<int64_t> count;
    std::atomic<unsigned> trigger;
    std::atomic<uint32_t> recoveries;
  };

  // A hash table that is never full, so that a search always ends.
  struct Table {
    static constexpr size_t kSlots = 4096;
    static constexpr size_t kMostUsed = 3072;
    static constexpr size_t kMostUsedWithFatal = 3584;

    std::atomic<uint32_t> used;
    std::array<Slot, kSlots> slots;

    // The slot that has the signature, or else the free one where it belongs. kSlots if damaged.
    size_t Find(uint64_t signature) const;
  };

  // Selected calls, refusals and the rest each have a table, so none crowds out a graver kind.
  static size_t TableOf(unsigned trigger);
  int64_t CountWithin(size_t most_used, uint64_t signature, unsigned trigger);

  std::array<std::atomic<int64_t>, 32> untallied_;  // By trigger.
  std::array<Table, 3> tables_;
};

}  // namespace gemmrepro
