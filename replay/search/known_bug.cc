#include "replay/search/known_bug.h"

#include "proto/read/convert.h"

namespace gemmrepro {

Symptom SymptomOf(const pb::Outcome& failure) {
  Symptom symptom{ResultOf(failure), failure.status(), failure.cuda_error()};
  if (failure.has_algorithm()) symptom.algorithm = ToAlgorithm(failure.algorithm()).config;
  symptom.bad_output = FindRole(failure.judgement().output());
  symptom.leaves_output_unwritten = failure.judgement().unwritten() > 0;
  return symptom;
}

const KnownBug* KnownBugOn(const pb::Hello& machine, const Case& subject, Symptom symptom) {
  const pb::Gpu& gpu = GpuOf(machine.environment(), 0);
  symptom.is_under_mps = gpu.mps();
  return MatchKnownBug(CallOf(subject), symptom, machine.cublas_version(),
                       gpu.compute_capability());
}

}  // namespace gemmrepro
