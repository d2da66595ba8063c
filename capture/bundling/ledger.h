// The ledger lists a run's single bundles. Its processes append to it under a lock, which makes one
// bundle of a failure that many ranks see, and enforces the caps. It is lines of text:
//
//   ledger NUMBER                         first, to tell it from one that was deleted
//   bundle SIGNATURE GRAVITY BYTES NAME   this file was written, or has come to matter more
//   gone SIGNATURE                        it was taken back
//
// A line that fits none of these is ignored. There are few lines, however many ranks there are.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/journal/counters.h"
#include "core/base/file.h"

namespace gemmrepro {

class Ledger {
 public:
  struct Listed {
    uint64_t signature = 0;
    Gravity gravity = Gravity::kSelected;
    int64_t bytes = 0;
    std::string name;
    int64_t order = 0;
  };

  // Held by one process at a time, and by no child that it forks.
  class Lock {
   public:
    // Waits a bounded time, and then goes on without: a stopped process must not hang the rest.
    Lock(Ledger& ledger, double seconds);

    void Add(const Listed& bundle);
    void Remove(uint64_t signature);

   private:
    void Append(const std::string& line);

    Ledger& ledger_;
    File file_;
  };

  explicit Ledger(std::string path) : path_(std::move(path)) {}

  // Takes in what others have appended. Not while this holds a Lock, which it would release.
  void Update();

  const Listed* Find(uint64_t signature) const;
  // Oldest first.
  std::vector<Listed> All() const;
  // Of the bundles from one gravity up to but not at another, the newest of those that matter
  // least.
  const Listed* NewestOfLeast(Gravity from, Gravity below) const;
  int64_t size() const { return std::ssize(bundles_); }
  int64_t CountOf(Gravity gravity) const { return counts_[static_cast<size_t>(gravity)]; }
  int64_t bytes() const { return bytes_; }

 private:
  void UpdateFrom(const File& file);
  void Apply(std::string_view line);

  std::string path_;
  std::string first_line_;
  int64_t read_to_ = 0;
  int64_t lines_ = 0;
  bool lock_is_stuck_ = false;
  std::map<uint64_t, Listed> bundles_;
  std::array<int64_t, static_cast<size_t>(Gravity::kFatal) + 1> counts_{};
  int64_t bytes_ = 0;
};

// A POSIX lock on the whole file. Unlike flock's, it does not pass to a forked child.
bool LockWithin(const File& file, double seconds);

}  // namespace gemmrepro
