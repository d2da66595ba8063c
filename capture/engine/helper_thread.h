// The one thread that the library keeps in its host. It takes no signal, and it keeps no process
// alive whose own threads have all ended.
#pragma once

#include <atomic>
#include <functional>

namespace gemmrepro {

class HelperThread {
 public:
  // `round` is called a few times a second, and must not throw.
  explicit HelperThread(std::function<void()> round) : round_(std::move(round)) {}

  // Starts it if need be. False if no thread can be had.
  bool Start();
  // For a round now.
  void Wake();

 private:
  enum class State : uint8_t { kNotStarted, kStarted, kFailed };

  void Run();

  std::function<void()> round_;
  std::atomic<State> state_ = State::kNotStarted;
  std::atomic<uint32_t> bell_ = 0;
};

// Runs `work` on a thread with descriptors of its own, and waits for it. The program may close and
// open its own at any moment, and may count on the numbers that it gets. `work` must not throw.
void RunWithOwnDescriptors(const std::function<void()>& work);

}  // namespace gemmrepro
