#pragma once

#include <memory>
#include <vector>

#include "core/base/clock.h"
#include "proto/read/queries.h"
#include "replay/protocol/survey.h"

namespace gemmrepro {

// All that a search knows of the world: it hands over trials, and gets their outcomes. Pool runs
// them in worker processes. Tests have a lab that answers from a script.
class Lab {
 public:
  virtual ~Lab() = default;

  // The GPU and the cuBLAS that trials run on, or why there are none.
  virtual const pb::Hello& Hello() = 0;
  // One outcome for each trial. After an interruption the rest are RESULT_NOT_RUN.
  virtual std::vector<pb::Outcome> Run(const Batch& batch) = 0;
  virtual Listing List(const ListRequest& request) = 0;
  // Until all calls are finished, the worker is lost, or there is an interruption.
  virtual SurveyResult Survey(const SurveyRequest& request) = 0;
  // The next trial runs in a process that has made no GEMM yet.
  virtual void Refresh() = 0;
  // A hint that Refresh() will be called, so that its process can start in the meantime.
  virtual void PrepareRefresh() {}
  // A lab on another GPU of the same model. Null where there is none.
  virtual std::unique_ptr<Lab> Twin() { return nullptr; }
  virtual bool Interrupted() const = 0;
  // The trial whose hang has stopped the lab, as an interruption would. Mostly none.
  virtual std::optional<Trial> TrialThatHung() const { return std::nullopt; }
  // The clock that budgets are measured by.
  virtual double Seconds() const { return Now(); }
};

}  // namespace gemmrepro
