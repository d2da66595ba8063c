// Listens to cuBLASLt's log for as long as it lives. That is the only way to learn which algorithm
// a classic call used, and why a call was refused. It hears the calls of its own thread.
#pragma once

#include <mutex>
#include <string>

#include "core/run/algorithm_space.h"

namespace gemmrepro {

// Whether the user has asked for cuBLASLt's log through a variable.
bool LogIsAskedFor();

class LogListener {
 public:
  // Other threads may be inside cuBLAS under the second. It hears only launches, and leaves its
  // callback in place, since a line that one of them has begun would else go to stdout.
  enum Company : uint8_t { kAlone, kAmongThreads };

  // The log is the whole process's. A thread that finds it taken goes without, and never waits.
  static std::unique_lock<std::mutex> TryToTakeLog();
  // Takes back a callback that was left in place, before the program uses the log itself.
  static void Withdraw();

  explicit LogListener(const Cublas& cublas, Company company = kAlone);
  LogListener(const LogListener&) = delete;
  LogListener& operator=(const LogListener&) = delete;
  // If it was alone, it leaves the log as cuBLASLt starts with it.
  ~LogListener();

  const Candidate& last_launch() const { return last_launch_; }
  // The complaints since it was last asked, as one text with no address in it. May be empty.
  std::string TakeReason();

 private:
  static void OnLog(int level, const char* function, const char* message);

  const Cublas& cublas_;
  bool listens_;
  Company company_;
  Candidate last_launch_;
  std::vector<std::string> complaints_;
};

}  // namespace gemmrepro
