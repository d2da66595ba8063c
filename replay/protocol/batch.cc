#include "replay/protocol/batch.h"

#include <cstring>
#include <type_traits>

#include "core/call/number.h"

namespace gemmrepro {
namespace {

// Both ends are the same binary, so plain structs travel as their bytes.
template <class Value>
std::string BytesOfArray(const Value* values, size_t count) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return count == 0 ? ""
                    : std::string(reinterpret_cast<const char*>(values), count * sizeof(Value));
}

template <class Value>
std::string BytesOfArray(const std::vector<Value>& values) {
  return BytesOfArray(values.data(), values.size());
}

template <class Value>
std::vector<Value> ArrayFrom(const std::string& bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  if (!values.empty()) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

pb::PackedCase PackCase(const Case& subject) {
  pb::PackedCase packed;
  packed.set_buffers(BytesOfArray(subject.buffers));
  packed.set_sequence(BytesOfArray(subject.sequence));
  for (const Step& step : subject.steps) {
    pb::PackedStep& one = *packed.add_steps();
    one.set_call(BytesOfArray(&step.call, 1));
    one.set_groups(BytesOfArray(step.groups));
    one.set_operands(BytesOfArray(&step.operands, 1));
    for (const std::vector<Operand>& elements : step.elements)
      one.add_elements(BytesOfArray(elements));
    one.set_stream(step.stream);
  }
  return packed;
}

Case UnpackCase(const pb::PackedCase& packed) {
  Case subject{.buffers = ArrayFrom<Buffer>(packed.buffers()),
               .sequence = ArrayFrom<Action>(packed.sequence())};
  for (const pb::PackedStep& one : packed.steps()) {
    Step step{.call = ArrayFrom<CallSpec>(one.call()).at(0),
              .groups = ArrayFrom<Group>(one.groups()),
              .operands = ArrayFrom<PerRole<Operand>>(one.operands()).at(0),
              .stream = one.stream()};
    for (int i = 0; i < one.elements_size(); ++i)
      step.elements.at(i) = ArrayFrom<Operand>(one.elements(i));
    subject.steps.push_back(std::move(step));
  }
  return subject;
}

}  // namespace

pb::PackedBatch Pack(const Batch& batch) {
  pb::PackedBatch packed;
  *packed.mutable_subject() = PackCase(batch.subject);
  packed.set_trials(BytesOfArray(batch.trials));
  packed.set_provenance(BytesOfArray(&batch.provenance, 1));
  packed.set_operands(batch.operands);
  packed.set_side_by_side(batch.side_by_side);
  return packed;
}

Batch Unpack(const pb::PackedBatch& packed) {
  return {UnpackCase(packed.subject()), ArrayFrom<TrialOptions>(packed.trials()),
          ArrayFrom<Provenance>(packed.provenance()).at(0), packed.operands(),
          packed.side_by_side()};
}

pb::PackedListRequest Pack(const ListRequest& request) {
  pb::PackedListRequest packed;
  *packed.mutable_subject() = PackCase(request.subject);
  packed.set_split_k(BytesOfArray(request.scope.split_k));
  packed.set_adds_heuristics_counts(request.scope.adds_heuristics_counts);
  packed.set_cluster_shapes(BytesOfArray(request.scope.cluster_shapes));
  return packed;
}

ListRequest Unpack(const pb::PackedListRequest& packed) {
  return {UnpackCase(packed.subject()),
          {ArrayFrom<int32_t>(packed.split_k()), ArrayFrom<int32_t>(packed.cluster_shapes()),
           packed.adds_heuristics_counts()}};
}

pb::PackedListing Pack(const Listing& listing) {
  pb::PackedListing packed;
  packed.set_split_k(BytesOfArray(listing.split_k));
  packed.set_ids(BytesOfArray(listing.ids));
  packed.set_sampled_ids(BytesOfArray(listing.sampled_ids));
  packed.set_families(BytesOfArray(listing.families));
  packed.set_why_impossible(listing.why_impossible);
  return packed;
}

Listing Unpack(const pb::PackedListing& packed) {
  return {ArrayFrom<int32_t>(packed.split_k()), ArrayFrom<int32_t>(packed.ids()),
          ArrayFrom<int32_t>(packed.sampled_ids()), ArrayFrom<Family>(packed.families()),
          packed.why_impossible()};
}

}  // namespace gemmrepro
