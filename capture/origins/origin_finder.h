// Says where in the program a call or a launch comes from.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "capture/origins/autograd.h"
#include "capture/origins/native_caller.h"
#include "capture/origins/python_lines.h"

namespace gemmrepro {

// What the threads of a process share. A backward pass runs on another thread than the forward pass
// and the call of backward().
class OriginBoard {
 public:
  OriginBoard(Names& names, FrameNames& frames) : names_(names), frames_(frames) {}

  NameBook& names() { return names_; }
  // As gemmrepro.watch() counts. It outlives any one board.
  static void SetStep(int64_t step) {
    steps_begun = static_cast<uint32_t>(std::max<int64_t>(step, -1) + 1);
  }

 private:
  friend class OriginFinder;

  static inline std::atomic<uint32_t> steps_begun = 0;
  NameBook names_;
  FrameNames& frames_;
  std::array<std::atomic<uintptr_t>, 16> python_threads_{};  // Their states, or 0.
  // By the number of its autograd node: a forward GEMM's line and module, and bits that check both
  // that number and its sizes.
  std::array<std::atomic<uint64_t>, 16384> forward_gemms_{};
};

// What is being placed.
struct OriginQuery {
  const void* hook_frame = nullptr;
  uint64_t what = 0;  // Equal for calls of one kernel, or from one address.
  NameId kernel = kNoName;
  std::optional<uint64_t> product;  // Of a GEMM: ProductKey() of its sizes.
};

// Equal for a GEMM and the two that compute its gradients.
uint64_t ProductKey(int64_t m, int64_t n, int64_t k);

// One thread's own.
class OriginFinder {
 public:
  explicit OriginFinder(OriginBoard& board) : board_(board), native_(board.frames_, board.names_) {}
  OriginFinder(const OriginFinder&) = delete;
  OriginFinder& operator=(const OriginFinder&) = delete;
  ~OriginFinder();

  // `module` is what gemmrepro.watch() has said that this thread is in, or empty.
  Origin Find(const OriginQuery& query, const std::string& module);

 private:
  void LookForRuntimes();
  void Enrol(uintptr_t thread_state);
  NameId LineOfBackward();
  void AddNode(const Autograd::Node& node, const OriginQuery& query, Origin& origin);
  void NoteForwardGemm(uint64_t product, const Origin& origin);

  OriginBoard& board_;
  uint64_t queries_ = 0;
  uint64_t next_look_ = 1;
  const Interpreter* python_ = nullptr;
  const Autograd* autograd_ = nullptr;
  uintptr_t enrolled_state_ = 0;
  std::atomic<uintptr_t>* enrolment_ = nullptr;
  bool runs_backward_ = false;
  std::pair<int, NameId> pass_ = {-1, kNoName};  // The last one, and the line that began it.
  std::pair<std::string, NameId> module_;
  std::array<std::pair<const void*, NameId>, 64> node_names_{};
  std::optional<PythonLines> lines_;
  NativeCaller native_;
};

}  // namespace gemmrepro
