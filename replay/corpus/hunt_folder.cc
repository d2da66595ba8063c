#include "replay/corpus/hunt_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/error.h"
#include "proto/read/convert.h"
#include "replay/corpus/shards.h"
#include "replay/corpus/standing.h"
#include "replay/diagnose/verdict.h"
#include "replay/report/json.h"
#include "replay/search/hunt/hunt_book.h"
#include "replay/search/hunt/sweep.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateFile = ".hunt";
constexpr const char* kShardsFolder = ".shards";
constexpr int64_t kMostStateBytes = kGiB;

// A folder may come from anywhere, so its state must not name files outside it, or numbers that the
// code cannot take.
bool IsSound(const pb::HuntState& state) {
  const auto is_sound_kind = [](const pb::Kind& x) {
    return !x.signs().empty() && !x.name().empty() &&
           x.name().find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") ==
               std::string::npos;
  };
  const auto is_sound_size = [](const pb::SweptSize& x) {
    return x.first() > 0 && x.step() > 0 && x.last() >= x.first() && x.last() <= INT32_MAX &&
           ValueCount(x) <= kMostSweptValues && !x.recorded().empty();
  };
  return state.shard() >= 0 && state.shard() < state.shards() && state.plan().largest_side() > 0 &&
         state.batches_taken() >= 0 && !state.seeds().empty() &&
         std::ranges::all_of(state.kinds(), is_sound_kind) &&
         std::ranges::all_of(state.plan().sizes(), is_sound_size);
}

// Such as "wrong_result-split_k".
std::string KindStem(const pb::Kind& kind) {
  const pb::Sign& sign = kind.signs(0);
  std::string result = EnumWord(pb::Result_descriptor(), sign.manner().result());
  if (kind.is_unconfirmed()) return "unconfirmed-" + result;
  if (kind.is_of_one_gpu()) return Format("{}-on-gpu-{}", result, kind.device());
  if (!kind.is_isolated()) return result;
  const std::vector<Trait> needs = Traits{sign.needs()}.List();
  return Format(
      "{}-{}", result,
      needs.empty() ? TypeName(sign.input_type()) : std::string(InfoOf(needs.back()).name));
}

std::string HuntedExpectation(const pb::Kind& kind, const pb::Manifest& manifest,
                              const pb::Outcome& outcome) {
  const pb::Gpu& gpu = GpuOf(manifest.environment(), 0);
  const int capability = gpu.compute_capability();
  const TrialResults no_trials;
  const pb::Cause cause = Diagnose(Evidence(manifest, no_trials)).cause;
  std::string heading = HeadingText("gemmrepro hunt", manifest.source(), cause);
  if (outcome.result() == pb::RESULT_HANG)
    return heading + "\n[[expect]]\nskip = \"it hangs the GPU\"\n";
  if (kind.is_unconfirmed() || kind.is_of_one_gpu()) return heading;
  const Platform platform{gpu.name(), capability, SubjectOf(manifest).observed().cublas_version()};
  return heading + EntryText("Seen on " + PlatformText(platform),
                             Format("{}.{}", capability / 10, capability % 10), "", outcome);
}

template <class List>
void AddNew(const List& more, List& all) {
  for (const auto& x : more) {
    if (std::ranges::count(all, x) == 0) *all.Add() = x;
  }
}

void AddShard(const pb::HuntState& shard, pb::HuntState& merged) {
  AddTally(shard.tally(), *merged.mutable_tally());
  AddNew(shard.machines(), *merged.mutable_machines());
  AddNew(shard.seeds(), *merged.mutable_seeds());
  merged.mutable_marks()->MergeFrom(shard.marks());
  merged.mutable_finished_batches()->MergeFrom(shard.finished_batches());
  merged.set_seconds(std::max(merged.seconds(), shard.seconds()));
  merged.set_was_ended_by_hang(merged.was_ended_by_hang() || shard.was_ended_by_hang());
  if (merged.capability() == 0) {
    merged.set_capability(shard.capability());
    merged.set_cublas_version(shard.cublas_version());
  }
  const std::string name = "shard " + ShardText(shard.shard(), shard.shards());
  for (const std::string& why : shard.obstacles())
    merged.add_obstacles(Format("{}: {}", name, why));
  if (!shard.has_ended()) merged.add_obstacles(name + " still runs, or was killed");
}

// The number of shards, which each has in its folder's name.
int ShardCountIn(const fs::path& shards) {
  std::set<int64_t> counts;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(shards, ignored)) {
    const std::string name = entry.path().filename();
    if (const auto count = ParseInteger(Split(name, '-').back())) counts.insert(*count);
  }
  if (counts.size() == 1) return ParseShard(Format("0/{}", *counts.begin())).count();
  throw Error("{}: {}", shards.parent_path().native(),
              counts.empty() ? "no shard has hunted there"
                             : "hunts with different numbers of shards have used it");
}

}  // namespace

void RequireSamePlan(const pb::HuntPlan& a, const pb::HuntPlan& b, const std::string& folder) {
  if (a.SerializeAsString() == b.SerializeAsString()) return;
  throw Error("{}: it holds a hunt with another {}", folder,
              a.calls() != b.calls()                     ? "--calls"
              : a.largest_side() != b.largest_side()     ? "--max-size"
              : a.all_algorithms() != b.all_algorithms() ? "choice of algorithms"
                                                         : "recording, --vary or --range");
}

HuntFolder HuntFolder::OfShard(int index, int count) const {
  if (count == 1) return HuntFolder(path_);
  return HuntFolder(fs::path(path_) / kShardsFolder / Format("{}-of-{}", index, count));
}

void HuntFolder::Occupy() {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw Error("{}: {}", path_, error.message());
  lock_ = File::Open(path_, O_RDONLY | O_DIRECTORY);
  // A file system with no locks is no reason to refuse.
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("{}: another hunt runs there", path_);
}

std::optional<pb::HuntState> HuntFolder::ReadState() const {
  const std::string path = fs::path(path_) / kStateFile;
  if (!fs::exists(path)) return std::nullopt;
  const File file = File::OpenPlain(path);
  pb::HuntState state;
  if (file.Size() > kMostStateBytes || !state.ParseFromString(file.ReadAt(0, file.Size())) ||
      !IsSound(state))
    throw Error("{}: it is damaged; its bundles are not, but the hunt needs a new folder", path);
  if (state.writer() != GEMMREPRO_VERSION)
    throw Error("{}: gemmrepro {} began that hunt, and only it can go on", path_, state.writer());
  return state;
}

void HuntFolder::WriteState(const pb::HuntState& state) const {
  WriteWholeFile(fs::path(path_) / kStateFile, state.SerializeAsString());
}

std::string HuntFolder::FreeName(const pb::Kind& kind) const {
  std::string name = KindStem(kind);
  for (int number = 2;
       fs::exists(files_.BundlePath(name)) || fs::exists(files_.ExpectationsPath(name)); ++number)
    name = Format("{}-{}", KindStem(kind), number);
  return name;
}

std::string HuntFolder::Add(const pb::Kind& kind, const Bundle& bundle,
                            const pb::Outcome& outcome) const {
  pb::Kind named = kind;
  named.set_name(FreeName(kind));
  Write(named, bundle, outcome);
  return named.name();
}

void HuntFolder::Write(const pb::Kind& kind, const Bundle& bundle,
                       const pb::Outcome& outcome) const {
  // The expectation comes first: without it, a corpus would run a call that hangs.
  WriteWholeFile(files_.ExpectationsPath(kind.name()),
                 HuntedExpectation(kind, bundle.manifest(), outcome));
  bundle.SaveWith(bundle.manifest(), files_.BundlePath(kind.name()));
}

bool HuntFolder::HaveShardsEnded(int count) const {
  for (int index = 0; index < count; ++index) {
    const std::optional<pb::HuntState> state = OfShard(index, count).ReadState();
    if (!state || !state->has_ended()) return false;
  }
  return true;
}

// The names follow from the shards alone, so that merging again writes the same files.
void HuntFolder::TakeKinds(const HuntFolder& shard, const pb::HuntState& state,
                           pb::HuntState& merged) const {
  for (const pb::Kind& kind : state.kinds()) {
    if (AbsorbIfKnown(kind, merged)) continue;
    const std::string name = Format("{}-shard{}", kind.name(), state.shard());
    WriteWholeFile(files_.ExpectationsPath(name),
                   ReadExpectationsText(shard.files_.ExpectationsPath(kind.name())));
    const Bundle bundle = shard.Open(kind.name());
    bundle.SaveWith(bundle.manifest(), files_.BundlePath(name));
    (*merged.add_kinds() = kind).set_name(name);
  }
}

pb::HuntState HuntFolder::MergeShards() const {
  const int count = ShardCountIn(fs::path(path_) / kShardsFolder);
  const std::optional<pb::HuntState> before = ReadState();
  if (before && !before->is_merged()) throw Error("{}: it holds a hunt with no shards too", path_);
  pb::HuntState merged;
  merged.set_writer(GEMMREPRO_VERSION);
  merged.set_shards(1);
  merged.set_is_merged(true);
  for (int index = 0; index < count; ++index) {
    const HuntFolder shard = OfShard(index, count);
    const std::optional<pb::HuntState> state = shard.ReadState();
    if (!state) {
      merged.add_obstacles(Format("shard {} has not begun", ShardText(index, count)));
      continue;
    }
    if (!merged.has_plan()) *merged.mutable_plan() = state->plan();
    RequireSamePlan(merged.plan(), state->plan(), shard.path_);
    AddShard(*state, merged);
    TakeKinds(shard, *state, merged);
  }
  if (!merged.has_plan()) throw Error("{}: no shard has hunted there", path_);
  // An earlier merge may have taken a kind from a later shard.
  for (const pb::Kind& old : (before ? *before : merged).kinds()) {
    if (std::ranges::count(merged.kinds(), old.name(), &pb::Kind::name) > 0) continue;
    fs::remove(files_.BundlePath(old.name()));
    fs::remove(files_.ExpectationsPath(old.name()));
  }
  WriteState(merged);
  return merged;
}

}  // namespace gemmrepro
