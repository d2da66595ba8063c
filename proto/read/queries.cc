#include "proto/read/queries.h"

#include <algorithm>

#include "core/call/names.h"

namespace gemmrepro {

const pb::Event& SubjectOf(const pb::Manifest& manifest) {
  return manifest.events(static_cast<int>(manifest.subject()));
}

bool FailedWhenRecorded(const pb::Manifest& manifest, int event) {
  return manifest.events(event).observed().status() != 0 ||
         (manifest.trigger() >= pb::TRIGGER_STATUS &&
          manifest.trigger() <= pb::TRIGGER_NON_FINITE_INPUT);
}

const pb::Gpu& GpuOf(const pb::Environment& environment, int ordinal) {
  const auto found = std::ranges::find(environment.gpus(), ordinal, &pb::Gpu::ordinal);
  return found != environment.gpus().end() ? *found
         : environment.gpus().empty()      ? pb::Gpu::default_instance()
                                           : environment.gpus(0);
}

bool KillsWorker(const pb::Outcome& outcome) {
  return IsSticky(outcome.cuda_error()) || outcome.result() == pb::RESULT_CRASH ||
         outcome.result() == pb::RESULT_HANG;
}

bool IsFailure(const pb::Outcome& outcome) {
  return outcome.result() >= pb::RESULT_BAD_STATUS && outcome.result() <= pb::RESULT_INVALID;
}

bool SameFailure(const pb::Outcome& a, const pb::Outcome& b) {
  if (!IsFailure(a) || a.result() != b.result()) return false;
  switch (a.result()) {
    case pb::RESULT_BAD_STATUS:
      return a.status() == b.status();
    case pb::RESULT_DEVICE_FAULT:
      return a.cuda_error() == b.cuda_error();
    case pb::RESULT_CRASH:
      return a.signal() == b.signal();
    case pb::RESULT_OVERRUN:
      return a.operand() == b.operand();
    case pb::RESULT_WRONG_RESULT:
      return (a.judgement().wrong() > 0) == (b.judgement().wrong() > 0);
    default:
      return true;
  }
}

pb::Outcome Abridged(pb::Outcome outcome) {
  if (outcome.has_algorithm()) outcome.mutable_algorithm()->clear_raw();
  if (outcome.has_judgement()) outcome.mutable_judgement()->clear_map();
  outcome.clear_checksum();
  outcome.clear_seconds();
  return outcome;
}

}  // namespace gemmrepro
