#pragma once

#include <string>

#include "replay/diagnose/verdict.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

// `file` is the bundle's name, for the command that the verdict suggests.
pb::Verdict VerdictInWords(const Verdict& verdict, const Evidence& evidence,
                           const std::string& file);

pb::Verdict StackProblemInWords(const StackProblem& problem);

}  // namespace gemmrepro
