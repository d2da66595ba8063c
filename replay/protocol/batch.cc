#include "replay/protocol/batch.h"

#include "replay/protocol/packing.h"

namespace gemmrepro {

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
