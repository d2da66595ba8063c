// The file of `record --summary`. Ranks may all have been given the same one, and may end in any
// order: it then comes to cover all of them, and always says which it covers.
#pragma once

#include <optional>
#include <string>

#include "replay/report/summary.pb.h"

namespace gemmrepro {

class SummaryFile {
 public:
  // Throws Error if it cannot be written. An old file must not pass for the summary of a run that
  // then dies, so it is removed, unless it is of other ranks of this run.
  SummaryFile(std::string path, std::string run);

  // Equal for ranks that share it.
  std::string identity() const;
  // While other ranks run: only if none of them has written it.
  void WriteIfFirst(const pb::RecordSummary& summary) const;
  // Adds to it that of ranks which had ended before these began.
  void Write(pb::RecordSummary summary) const;

 private:
  // What it holds now, if that is of this run and of none of these ranks.
  std::optional<pb::RecordSummary> OfOtherRanks(const pb::RecordSummary& own) const;

  std::string path_;
  std::string run_;
};

}  // namespace gemmrepro
