// The ledger is a text file that the processes of one run append lines to, under a lock:
//
//   claim SIGNATURE BYTES RECORDER NAME   a process is about to write this bundle
//   done SIGNATURE BYTES RECORDER NAME    it has done so, and this is the file's size
//   seen SIGNATURE COUNT RANK             it occurred COUNT more times (rank -1: none)
//   fact COUNT RECORDER KEY VALUE         for the closing report, such as "calls gemm"
//
// A signature names a failure, and a recorder is the token of a `record`, or 0. A line that fits
// none of these is ignored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gemmrepro {

// What the lines so far add up to.
struct RunLedger {
  struct Written {
    std::string name;
    uint64_t recorder = 0;
    int64_t bytes = 0;
    bool done = false;
    int64_t occurrences = 0;
    std::set<int> ranks;
  };

  std::map<uint64_t, Written> bundles;
  std::vector<uint64_t> order;
  int64_t bytes = 0;
  // Facts about processes, as "<recorder> <key> <value>", with how often each was noted.
  std::map<std::string, int64_t> facts;

  // Takes in one line, without its end.
  void Apply(std::string_view line);
};

std::string ClaimLine(uint64_t signature, int64_t bytes, uint64_t recorder, std::string_view name);
std::string DoneLine(uint64_t signature, int64_t bytes, uint64_t recorder, std::string_view name);
std::string SeenLine(uint64_t signature, int64_t count, std::optional<int> rank);
std::string FactLine(int64_t count, uint64_t recorder, std::string_view key,
                     std::string_view value);

}  // namespace gemmrepro
