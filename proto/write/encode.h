// Writes the schema's messages with no protobuf runtime, which the capture library cannot bring
// into its host. A test reads every field back with the generated code.
#pragma once

#include <string>

#include "core/call/call.h"
#include "core/oracle/judge.h"
#include "core/system/environment.h"

namespace gemmrepro {

std::string EncodeCall(const Call& call);
std::string EncodeAlgorithm(const Algorithm& algorithm);
std::string EncodeJudgement(const Judgement& judgement);
std::string EncodeEnvironment(const Environment& environment);

}  // namespace gemmrepro
