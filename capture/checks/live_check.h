// The check of one call on the program's own data: the jobs of core/oracle/live_jobs.h, queued
// around the call in its stream. Where the kernels cannot load, the host runs the same jobs on
// copies.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "capture/checks/resources.h"
#include "core/oracle/operands.h"
#include "core/oracle/projection.h"

namespace gemmrepro {

struct CheckWish {
  bool judges = false;  // Else it only sees whether an input changes.
  bool reruns = false;
};

// What is needed to read a check's findings.
struct QueuedCheck {
  int64_t elements = 0;  // Of D.
  int64_t judged = 0;    // Of those, the ones that are judged singly if any are.
  int64_t rows = 0;      // That the projection covers. 0 where there is none.
  bool was_rerun = false;
  std::unique_ptr<MemoryPool::Loan> memory;
};

class LiveCheck {
 public:
  // Makes the program's call once more, with its output at the given address. Returns the status.
  using Rerunner = std::function<int(uint64_t)>;

  // Whether a part with these operands can get any of the wish.
  static bool Suits(const Call& part, CheckWish wish);
  // Whether the whole call may be made twice.
  static bool CanRerun(const Call& call);

  LiveCheck(CheckContext& context, Queue queue, Call part, CheckWish wish, uint64_t seed);

  // False if it lacks memory. It may then have given up only the second run, and return true.
  bool Begin(int64_t memory_cap, int64_t host_memory_cap);
  // After the call. `report` is where the jobs see that. Without `has_run` it finds nothing.
  QueuedCheck Finish(bool has_run, const Rerunner& rerun, LiveReport* report);

  // Estimates, from the bytes that are read and the terms that are multiplied.
  double seconds() const;
  double seconds_to_rerun() const;
  // Of judging elements singly, each by one thread.
  static double SecondsToJudge(const CallSpec& part);

 private:
  // A packed copy on the host of a part's operands.
  struct Mirror {
    explicit Mirror(const std::vector<Call>& of)
        : parts(of), block(Operands::BytesFor(of)), operands(of, block.data()) {}

    std::vector<Call> parts;
    HostBlock block;
    Operands operands;
  };

  Matrix SpareShape() const;
  View KeepC(const View& c);
  bool Reserve(int64_t memory_cap);
  Views Look(const Call& part, std::optional<Mirror>& mirror, bool at_inputs) const;
  void TakeChecksums(const Views& views, ChecksumJob::When when);
  bool RunAgain(const Rerunner& rerun);

  CheckContext& context_;
  Queue queue_;
  Call part_;
  CheckWish wish_;
  uint64_t seed_;
  bool on_device_;
  uint64_t stream_id_ = 0;
  Problem problem_;
  int64_t scratch_bytes_ = 0;
  std::unique_ptr<MemoryPool::Loan> memory_;
  std::optional<HostBlock> host_scratch_;
  std::optional<Mirror> mirror_;
  LiveFindings* findings_ = nullptr;
  uint64_t spare_ = 0;  // It holds the C that D replaces, and then the second run's D.
  std::unique_ptr<Executor> executor_;
  std::optional<Projection> projection_;
};

}  // namespace gemmrepro
