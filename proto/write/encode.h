// Writes the schema's messages with no protobuf runtime, which the capture library cannot bring
// into its host. A test reads every field back with the generated code.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "core/call/call.h"
#include "core/case/steadiness.h"
#include "core/oracle/judge.h"
#include "core/system/environment.h"

namespace gemmrepro {

// Numbers the buffers of one bundle's calls, in place of their addresses.
class BufferIds {
 public:
  // An address keeps its id until another allocation is seen there.
  BufferId Of(const Pointer& start);

 private:
  struct Seen {
    BufferId id = kNoBuffer;
    int64_t available = 0;
    Memory memory = Memory::kUnknown;
  };

  std::map<std::pair<BufferId, uint64_t>, Seen> seen_;
  BufferId last_id_ = kNoBuffer;
};

std::string EncodeCall(const Call& call, BufferIds& ids);
std::string EncodeAlgorithm(const Algorithm& algorithm);
std::string EncodeElement(const Example& element);
std::string EncodeJudgement(const Judgement& judgement);
std::string EncodeSteadiness(const Steadiness& steadiness);
std::string EncodeEnvironment(const Environment& environment);

}  // namespace gemmrepro
