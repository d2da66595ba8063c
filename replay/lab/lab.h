#pragma once

#include <vector>

#include "proto/read/queries.h"
#include "replay/protocol/protocol.pb.h"

namespace gemmrepro {

// All that a search knows of the world: run these trials, and give me their outcomes.
class Lab {
 public:
  virtual ~Lab() = default;

  virtual const pb::Hello& Hello() = 0;
  // One outcome for each trial. After an interruption the rest are RESULT_NOT_RUN.
  virtual std::vector<pb::Outcome> Run(const pb::Batch& batch) = 0;
  virtual pb::Listing List(const pb::ListRequest& request) = 0;
  virtual bool Interrupted() const = 0;
};

}  // namespace gemmrepro
