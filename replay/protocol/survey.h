// A survey gives a worker many different calls at once. The worker chooses their algorithms, runs
// several calls side by side in memory that it reuses, and says little about a run that passes.
// That makes it fast, and makes a failure in it only a lead: a trial has to confirm it.
#pragma once

#include <vector>

#include "core/case/result.h"
#include "core/case/traits.h"
#include "replay/protocol/batch.h"

namespace gemmrepro {

inline constexpr int kMostSurveyLanes = 16;

struct SurveyedCall {
  Case subject;
  Coverage coverage = Coverage::kQuick;
  // How many of the heuristic's choices to run. With 0 the call runs once, as it is.
  int offers = 0;
  // How many to run of the other configurations that cuBLASLt accepts.
  int others = 0;
};

struct SurveyRequest {
  std::vector<SurveyedCall> calls;
  std::vector<Region> avoided;
  int lanes = 1;
};

// One run of a call. It is kNotRun in an avoided region, and kRejected where cuBLAS declined.
struct SurveyRun {
  Algorithm algorithm;  // Not present where cuBLAS chose one by itself.
  int place = 0;        // Among the heuristic's choices, from 1. 0 for any other run.
  Result result = Result::kNotRun;
};

// All runs of one call.
struct CallSurvey {
  int call = 0;  // Its index in the request.
  std::vector<SurveyRun> runs;
  std::vector<pb::Outcome> failures;  // One for each run that failed, in order.
};

// A run that had begun when the worker was lost.
struct SurveySuspect {
  int call = 0;
  SurveyRun run;
};

struct SurveyResult {
  std::vector<CallSurvey> finished;
  // How the worker was lost before the end, if it was.
  pb::Outcome loss;
  std::vector<SurveySuspect> suspects;
  // Spent on waiting for a fault or hang to show, or for a worker to replace a lost one.
  double seconds_lost = 0;
};

pb::PackedSurvey Pack(const SurveyRequest& request);
pb::PackedCallSurvey Pack(const CallSurvey& survey);
std::string Pack(const SurveySuspect& suspect);
SurveyRequest Unpack(const pb::PackedSurvey& packed);
CallSurvey Unpack(const pb::PackedCallSurvey& packed);
SurveySuspect UnpackSuspect(const std::string& bytes);

}  // namespace gemmrepro
