// What some processes found, counted and lost. Accounts add up: those of processes to their
// recorder's, and those to the run's. In a file an account is lines of text, so to append one is to
// add it:
//
//   seen SIGNATURE TRIGGER COUNT FATAL RANK   a failure or a selected call (rank -1: none)
//   recovered SIGNATURE COUNT                 how many of those the job got over
//   count COUNTER COUNT                       a Counter, by its number
//   fact COUNT KEY VALUE                      anything else, such as "module /lib/libcuda.so.1"
//
// A line that fits none of these is ignored.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "capture/journal/counters.h"

namespace gemmrepro {

class Account {
 public:
  struct Finding {
    unsigned trigger = 0;  // A field::Trigger.
    int64_t occurrences = 0;
    bool fatal = false;  // A process did not survive it.
    std::set<int> ranks;
    int64_t recoveries = 0;

    bool is_recovered() const { return recoveries > 0 && recoveries >= occurrences; }
  };
  // The values under one key, with how often each was noted.
  using Facts = std::map<std::string, int64_t>;

  void See(const Occurrences& tally, std::optional<int> rank, bool fatal);
  void Add(Counter counter, int64_t count);
  void Add(const Counters& counters);
  void Add(const Account& other) { AddLines(other.Lines()); }
  void Note(std::string_view key, std::string_view value, int64_t count = 1);
  void AddLines(std::string_view lines);

  // By signature.
  const std::map<uint64_t, Finding>& findings() const { return findings_; }
  int64_t operator[](Counter counter) const { return counts_[static_cast<size_t>(counter)]; }
  Facts Noted(const std::string& key) const;
  std::string Lines() const;

 private:
  std::map<uint64_t, Finding> findings_;
  std::array<int64_t, kCounters> counts_{};
  std::map<std::string, Facts> facts_;
};

struct Loss {
  Counter reason;
  int64_t count = 0;
  std::string text;  // Such as "7 bundles not written: the run reached --max-bundles".
};

std::vector<Loss> LossesOf(const Account& account);

}  // namespace gemmrepro
