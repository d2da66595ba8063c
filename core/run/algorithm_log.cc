#include "core/run/algorithm_log.h"

#include <cstdlib>

#include "core/call/lt_log.h"

namespace gemmrepro {
namespace {

// The level at which cuBLASLt logs each launch.
constexpr int kTraceLevel = 2;

Candidate last_logged;

void OnLog(int /*level*/, const char* /*function*/, const char* message) {
  const WholePassage line(message);
  LogFields fields;
  SplitLogFields(line.passage(), fields);
  if (!FindField(fields, "", "algo")) return;
  const std::string_view workspace = FindField(fields, "workSpaceSizeInBytes").value_or("");
  last_logged = {ReadLogAlgorithm(fields), ParseInteger(workspace).value_or(0)};
}

}  // namespace

AlgorithmLog::AlgorithmLog(const Cublas& cublas) : cublas_(cublas) {
  last_logged = {};
  if (cublas.cublasLtLoggerSetCallback == nullptr || cublas.cublasLtLoggerSetLevel == nullptr)
    return;
  cublas.cublasLtLoggerSetCallback(OnLog);
  // A log that the user asked for stays as it is.
  owns_level_ =
      std::getenv("CUBLASLT_LOG_LEVEL") == nullptr && std::getenv("CUBLASLT_LOG_MASK") == nullptr;
  if (!owns_level_) return;
  if (cublas.cublasLtLoggerSetFile != nullptr) cublas.cublasLtLoggerSetFile(nullptr);
  cublas.cublasLtLoggerSetLevel(kTraceLevel);
}

AlgorithmLog::~AlgorithmLog() {
  if (owns_level_) cublas_.cublasLtLoggerSetLevel(0);
}

Candidate AlgorithmLog::Last() { return last_logged; }

}  // namespace gemmrepro
