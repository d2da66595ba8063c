// The files of a hunt: a bundle and an expectation for each kind, which make the folder a corpus,
// and the hunt's hidden state. Each shard has a hidden folder of the same form.
#pragma once

#include <optional>

#include "replay/corpus/folder.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

class HuntFolder {
 public:
  explicit HuntFolder(std::string path) : path_(std::move(path)), files_(path_) {}
  // A hunt with one shard has no folder for it.
  HuntFolder OfShard(int index, int count) const;

  // Creates it. Throws Error if another process hunts in it.
  void Occupy();

  // Nothing where no hunt has begun. Throws Error for a state that this version cannot use.
  std::optional<pb::HuntState> ReadState() const;
  void WriteState(const pb::HuntState& state) const;

  // Adds a new kind under a name that is free, and returns that.
  std::string Add(const pb::Kind& kind, const Bundle& bundle, const pb::Outcome& outcome) const;
  // Writes a kind's bundle, and expects of it that outcome.
  void Write(const pb::Kind& kind, const Bundle& bundle, const pb::Outcome& outcome) const;
  Bundle Open(const std::string& name) const { return files_.Open(name); }

  bool HaveShardsEnded(int count) const;
  // Makes this folder hold one bundle for each kind of all shards, and returns their joint state.
  pb::HuntState MergeShards() const;

  const std::string& path() const { return path_; }

 private:
  std::string FreeName(const pb::Kind& kind) const;
  void TakeKinds(const HuntFolder& shard, const pb::HuntState& state, pb::HuntState& merged) const;

  std::string path_;
  CorpusFolder files_;
  File lock_;
};

// Throws Error, saying what differs, unless the two are equal.
void RequireSamePlan(const pb::HuntPlan& a, const pb::HuntPlan& b, const std::string& folder);

}  // namespace gemmrepro
