// What is known of each handle: where it was created, and the workspace that it was given. Safe
// from any thread.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "capture/journal/event.h"
#include "capture/probes/context.h"
#include "capture/probes/fingerprint.h"
#include "core/base/spin_lock.h"
#include "core/cuda/cublas.h"

namespace gemmrepro {

class HandleBook {
 public:
  void Created(Handle handle, Entry by, int cublas_version, const ContextState& context);
  void Destroyed(Handle handle);
  void WorkspaceSet(Handle handle, uint64_t address, int64_t bytes);
  // cublasSetStream also resets the workspace.
  void StreamSet(Handle handle);

  // Changes whenever a handle is created or destroyed.
  uint64_t edition() const { return edition_.load(std::memory_order_relaxed); }

  // Adds to the event the workspace of a classic call, and what is wrong with its handle.
  void Describe(Handle handle, const ContextState& context, Event& event);
  // Where it was created. It has no context if that was not seen.
  ContextState HomeOf(Handle handle);
  // Adds what Describe() would say of a classic handle, and edition() does not cover.
  void AddTo(Fingerprint& print, Handle handle);

 private:
  struct Workspace {
    uint64_t address = 0;
    int64_t bytes = 0;
    bool set = false;
    bool dropped = false;
  };
  struct Page {
    Workspace workspace;
    int cublas_version = 0;  // 0 if its creation was not seen.
    bool is_lt = false;
    bool destroyed = false;
    ContextState home;
    uint64_t visited = 0;  // The id of the last other context in which it made a GEMM.
  };

  static unsigned MisuseOf(Page& page, const ContextState& context, const Event& event);
  Page* FindPage(Handle handle);

  SpinLock mutex_;
  std::unordered_map<Handle, Page> pages_;
  std::pair<Handle, Page*> recent_;
  std::atomic<uint64_t> edition_ = 1;
};

}  // namespace gemmrepro
