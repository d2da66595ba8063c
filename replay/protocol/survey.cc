#include "replay/protocol/survey.h"

#include "replay/protocol/packing.h"

namespace gemmrepro {

pb::PackedSurvey Pack(const SurveyRequest& request) {
  pb::PackedSurvey packed;
  for (const SurveyedCall& call : request.calls) {
    pb::PackedSurveyedCall& one = *packed.add_calls();
    *one.mutable_subject() = PackCase(call.subject);
    one.set_coverage(static_cast<int>(call.coverage));
    one.set_offers(call.offers);
    one.set_others(call.others);
  }
  packed.set_avoided(BytesOfArray(request.avoided));
  packed.set_lanes(request.lanes);
  return packed;
}

SurveyRequest Unpack(const pb::PackedSurvey& packed) {
  SurveyRequest request{.avoided = ArrayFrom<Region>(packed.avoided()), .lanes = packed.lanes()};
  request.calls.reserve(packed.calls_size());
  for (const pb::PackedSurveyedCall& one : packed.calls()) {
    request.calls.push_back({UnpackCase(one.subject()), static_cast<Coverage>(one.coverage()),
                             one.offers(), one.others()});
  }
  return request;
}

pb::PackedCallSurvey Pack(const CallSurvey& survey) {
  pb::PackedCallSurvey packed;
  packed.set_call(survey.call);
  packed.set_runs(BytesOfArray(survey.runs));
  packed.mutable_failures()->Add(survey.failures.begin(), survey.failures.end());
  return packed;
}

CallSurvey Unpack(const pb::PackedCallSurvey& packed) {
  return {packed.call(),
          ArrayFrom<SurveyRun>(packed.runs()),
          {packed.failures().begin(), packed.failures().end()}};
}

std::string Pack(const SurveySuspect& suspect) { return BytesOfArray(&suspect, 1); }

SurveySuspect UnpackSuspect(const std::string& bytes) {
  return ArrayFrom<SurveySuspect>(bytes).at(0);
}

}  // namespace gemmrepro
