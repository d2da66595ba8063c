#include "replay/worker/lab.h"

#include "core/call/names.h"

namespace gemmrepro {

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

}  // namespace gemmrepro
