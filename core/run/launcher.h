#pragma once

#include <optional>

#include "core/cuda/descriptors.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// Creating a handle failed, with a status that may be the very failure being replayed.
class NoHandle : public Error {
 public:
  NoHandle(Entry entry, int status)
      : Error("{} returned {}", SourceName(InfoOf(entry).symbol), StatusName(status)),
        status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// Makes calls through their recorded entry points, on handles of its own.
class Launcher {
 public:
  Launcher(const Cublas& cublas, Queue queue) : cublas_(cublas), queue_(queue) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  // The classic or cuBLASLt handle, as the entry point needs. It is created on first use.
  Handle HandleFor(Entry entry);
  // Makes a GEMM whose pointers are real, `times` in a row, and returns its status. It only
  // queues the work.
  int Launch(const Call& call, int times = 1);
  // Asks the heuristic, with the call's preferences. Returns its status.
  int Query(const CallRecord& call, std::vector<HeuristicResult>& results);

  const Cublas& cublas() const { return cublas_; }
  Queue queue() const { return queue_; }

 private:
  void* FunctionOf(Entry entry) const;
  int ConfigureHandle(const Call& call);
  int Capture(const std::function<int()>& launch);

  const Cublas& cublas_;
  Queue queue_;
  Handle classic_ = nullptr;
  Handle lt_ = nullptr;
  Settings modes_ = kDefaultSettings;
};

}  // namespace gemmrepro
