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

// Created on first use, and seldom destroyed: cublasDestroy waits for the whole device, which ruins
// any graph capture on it.
struct Handles {
  Handle classic = nullptr;
  Handle lt = nullptr;
  Settings modes = kDefaultSettings;
};

// Makes calls through their recorded entry points.
class Launcher {
 public:
  Launcher(const Cublas& cublas, Queue queue, Handles& handles)
      : cublas_(cublas), queue_(queue), handles_(handles) {}

  // The classic or cuBLASLt handle, as the entry point needs.
  Handle HandleFor(Entry entry);
  // Makes a GEMM whose pointers are real, `times` in a row, and returns its status. It only
  // queues the work.
  int Launch(const Call& call, int times = 1);
  // Asks the heuristic, with the call's preferences. Returns its status.
  int Query(const CallRecord& call, std::vector<HeuristicResult>& results);

  // With the same handles.
  Launcher On(CUstream stream) const { return {cublas_, {queue_.cuda, stream}, handles_}; }

  const Cublas& cublas() const { return cublas_; }
  Queue queue() const { return queue_; }

 private:
  void* FunctionOf(Entry entry) const;
  int ConfigureHandle(const Call& call);
  int Capture(const std::function<int()>& launch);

  const Cublas& cublas_;
  Queue queue_;
  Handles& handles_;
};

}  // namespace gemmrepro
