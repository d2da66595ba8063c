// NAME.expect.toml, which lies beside NAME.gemmrepro. docs/corpus.md describes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/call/attributes.h"
#include "replay/corpus/versions.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

inline constexpr std::string_view kExpectationsExtension = ".expect.toml";

// What an expectation may depend on.
struct Platform {
  std::string gpu;
  int capability = 0;
  int cublas_version = 0;
};

struct Expectation {
  // Any one range of each list must hold. An empty list always does.
  std::vector<VersionRange> arch;
  std::vector<VersionRange> cublas;
  std::string gpu;  // A part of its name.

  pb::Result result = pb::RESULT_PASSED;
  std::optional<int> status;
  std::optional<int> call;          // Which of the bundle's calls fails, from 1.
  std::optional<Config> algorithm;  // The one that fails.
  std::string skip;                 // Why the bundle is not to be run.

  bool AppliesTo(const Platform& platform) const;
  bool IsMetBy(const pb::Outcome& outcome) const;
  bool IsMetBy(const pb::Outcome& outcome, int event) const;
};

struct Expectations {
  std::optional<pb::Source> source;
  std::optional<pb::Cause> cause;  // From the bundle alone.
  std::vector<Expectation> entries;

  // The last entry that applies. With none, a bundle is expected to pass.
  std::optional<Expectation> On(const Platform& platform) const;
};

// These throw Error, naming the line.
Expectations ParseExpectations(std::string_view text);
pb::Result ParseExpectedResult(std::string_view word);
// Empty for a bundle that has no such file.
std::string ReadExpectationsText(const std::string& path);

// The start of a file, for a report on the bundle alone.
std::string HeadingText(const std::string& origin, pb::Source source, pb::Cause cause);
// An entry to append. Conditions that are empty are left out.
std::string EntryText(const std::string& comment, const std::string& arch,
                      const std::string& cublas, const pb::Outcome& outcome,
                      std::optional<int> call = {});

}  // namespace gemmrepro
