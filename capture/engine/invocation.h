#pragma once

#include <utility>

#include "capture/timeline/timeline.h"
#include "core/call/arguments.h"
#include "core/cuda/cublas.h"

namespace gemmrepro {

struct KernelsOfCall;

// One hooked call of cuBLAS. It lies in the hook's own frame.
struct Invocation {
  const Cublas& cublas;
  Entry entry;
  void* function;
  const Arguments& arguments;
  uint64_t caller;

  int Forward() const { return Invoke(entry, function, arguments); }
};

// While it lives, this thread is in the hook of a call that is recorded. The launches that the
// driver's hooks see meanwhile are that call's, or else those of the library's own checks.
class GemmScope {
 public:
  GemmScope() : outer_(std::exchange(innermost, this)) {}
  GemmScope(const GemmScope&) = delete;
  GemmScope& operator=(const GemmScope&) = delete;
  ~GemmScope() { innermost = outer_; }

  static GemmScope* OfThisThread() { return innermost; }
  bool is_in_cublas() const { return is_in_cublas_; }

  void set_in_cublas(bool is_in) { is_in_cublas_ = is_in; }

  int Forward(const Invocation& invocation) {
    is_in_cublas_ = true;
    const int status = invocation.Forward();
    is_in_cublas_ = false;
    return status;
  }

  int64_t sequence = 0;  // 0 for a call that is no GEMM.
  Origin origin;
  QueuedWork work;
  bool is_testing = false;
  KernelsOfCall* kernels = nullptr;  // Under --trace, while the call itself is made.

 private:
  static inline thread_local GemmScope* innermost __attribute__((tls_model("initial-exec"))) =
      nullptr;

  GemmScope* outer_;
  bool is_in_cublas_ = false;
};

}  // namespace gemmrepro
