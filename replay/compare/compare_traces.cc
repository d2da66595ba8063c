#include "replay/compare/compare_traces.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/base/error.h"
#include "proto/write/container.h"
#include "replay/compare/first_difference.h"
#include "replay/compare/windows.h"

namespace gemmrepro {
namespace {

// What a process is paired by.
struct TraceFile {
  std::string path;
  pb::TracedProcess process;
  uint32_t first_size = 0;
  Fingerprints first_prints;

  int rank() const { return process.has_rank() ? process.rank() : -1; }
};

using TraceFiles = std::vector<TraceFile>;

TraceFile Peek(const std::string& path) {
  TraceReader trace(File::OpenPlain(path), path);
  TraceFile file{path, trace.process()};
  if (TracedGemm gemm; trace.Next(gemm)) {
    file.first_size = trace.CallOf(gemm).size;
    file.first_prints = gemm.prints;
  }
  return file;
}

// A folder that has served several runs holds the traces of all. Each rank's last run counts.
void DropEarlierRuns(const std::string& folder, TraceFiles& files, pb::TraceComparison& found) {
  const pb::TracedProcess last = files.back().process;
  const int last_rank = files.back().rank();
  std::map<int, uint64_t> last_runs;
  for (const TraceFile& file : files) last_runs[file.rank()] = file.process.run();
  // Ranks may each have a `record` of their own. One that the last run lacks is known by its time,
  // which is nearer to that of the run before.
  const auto began = [](const pb::TracedProcess& x) {
    return static_cast<double>(x.began_microseconds());
  };
  double earliest = -std::numeric_limits<double>::infinity();
  for (const TraceFile& file : files) {
    if (file.rank() == last_rank && file.process.run() != last.run())
      earliest = (began(file.process) + began(last)) / 2;
  }
  const auto earlier = static_cast<int64_t>(std::erase_if(files, [&](const TraceFile& x) {
    return x.process.run() != last.run() &&
           (x.process.run() != last_runs[x.rank()] || began(x.process) < earliest);
  }));
  if (earlier > 0) {
    found.add_notes(
        Format("{} holds several runs. The last one is compared, and not the {} before it.",
               Printable(folder), Count(earlier, "trace")));
  }
}

// In the order in which their processes began.
TraceFiles TracesIn(const std::string& path, pb::TraceComparison& found) {
  if (!std::filesystem::is_directory(path)) return {Peek(path)};
  TraceFiles files;
  std::vector<std::string> troubles;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (entry.path().extension() != kTraceExtension) continue;
    try {
      files.push_back(Peek(entry.path()));
    } catch (const Error& error) {
      troubles.push_back(Printable(error.what()));
    }
  }
  std::ranges::sort(troubles);
  if (files.empty() && !troubles.empty()) throw Error("{}", troubles.front());
  if (files.empty()) {
    throw Error(
        "{0}: it holds no trace. Record one with: gemmrepro record --trace -o {1} -- YOUR "
        "COMMAND. To compare two bundles, name their files",
        path, PathWord(path));
  }
  found.mutable_left_out()->Add(troubles.begin(), troubles.end());
  std::ranges::sort(files, {}, [](const TraceFile& x) {
    return std::pair(x.process.began_microseconds(), std::string_view(x.path));
  });
  DropEarlierRuns(path, files, found);
  return files;
}

// Takes them out of the lists. Processes of one rank may start in any order, so their first GEMMs
// tell them apart where they can.
std::vector<Both<std::string>> TakePairs(TraceFiles& first, TraceFiles& second) {
  using Test = bool (*)(const TraceFile&, const TraceFile&);
  const std::array<Test, 3> strictest_first = {
      [](const TraceFile& a, const TraceFile& b) {
        return a.first_size == b.first_size &&
               a.first_prints.of[Fingerprints::kA] == b.first_prints.of[Fingerprints::kA] &&
               a.first_prints.of[Fingerprints::kB] == b.first_prints.of[Fingerprints::kB];
      },
      [](const TraceFile& a, const TraceFile& b) { return a.first_size == b.first_size; },
      [](const TraceFile& /*a*/, const TraceFile& /*b*/) { return true; }};
  const bool ranks_matter = first.size() > 1 || second.size() > 1;
  std::vector<Both<std::string>> pairs;
  for (const Test is_alike : strictest_first) {
    for (auto one = first.begin(); one != first.end();) {
      // A program with no launcher stands for rank 0.
      const auto other = std::ranges::find_if(second, [&](const TraceFile& x) {
        return (!ranks_matter || std::max(x.rank(), 0) == std::max(one->rank(), 0)) &&
               is_alike(*one, x);
      });
      if (other == second.end()) {
        ++one;
        continue;
      }
      pairs.push_back({one->path, other->path});
      second.erase(other);
      one = first.erase(one);
    }
  }
  return pairs;
}

// A difference spreads from one rank to the others, where it shows later and in the inputs.
auto UrgencyOf(const pb::ProcessComparison& x) {
  const bool differs = NamesAGemm(x.divergence());
  const int64_t gemms_before = x.equal() + x.equal_in_first_row() + x.not_compared();
  return std::tuple(!differs, x.divergence() == pb::DIVERGENCE_NONE, differs ? gemms_before : 0,
                    x.divergence() == pb::DIVERGENCE_INPUTS, x.sides(0).rank());
}

pb::Divergence DivergenceOfAll(const pb::TraceComparison& found) {
  const auto all_are = [&](pb::Divergence wanted) {
    return std::ranges::count(found.processes(), wanted, &pb::ProcessComparison::divergence) ==
           found.processes_size();
  };
  if (all_are(pb::DIVERGENCE_NOTHING_COMPARED)) return pb::DIVERGENCE_NOTHING_COMPARED;
  if (NamesAGemm(found.processes(0).divergence())) return found.processes(0).divergence();
  return all_are(pb::DIVERGENCE_NONE) && found.left_out().empty() ? pb::DIVERGENCE_NONE
                                                                  : pb::DIVERGENCE_NONE_SEEN;
}

}  // namespace

bool NamesTraces(const std::string& path) {
  std::error_code ignored;
  const TraceHeader header;
  return std::filesystem::is_directory(path, ignored) || path.ends_with(kTraceExtension) ||
         (std::filesystem::is_regular_file(path, ignored) &&
          ReadHead(path, sizeof(header.magic)) == BytesOf(header.magic));
}

pb::TraceComparison CompareTraces(const std::string& first, const std::string& second) {
  pb::TraceComparison found;
  Both<TraceFiles> files = {TracesIn(first, found), TracesIn(second, found)};
  std::vector<pb::ProcessComparison> processes;
  for (const auto& [one, other] : TakePairs(files[0], files[1])) {
    TraceReader first_trace(File::OpenPlain(one), one);
    TraceReader second_trace(File::OpenPlain(other), other);
    processes.push_back(FindFirstDifference(first_trace, second_trace));
  }
  for (const TraceFiles& unpaired : files) {
    for (const TraceFile& file : unpaired)
      found.add_left_out(Format("{}: the other run has no such process", Printable(file.path)));
  }
  std::ranges::stable_sort(processes, {}, UrgencyOf);
  found.mutable_processes()->Add(processes.begin(), processes.end());
  found.set_divergence(DivergenceOfAll(found));
  return found;
}

}  // namespace gemmrepro
