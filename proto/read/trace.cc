#include "proto/read/trace.h"

#include <algorithm>
#include <cstring>
#include <protozero/varint.hpp>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "proto/read/convert.h"
#include "proto/write/container.h"

namespace gemmrepro {
namespace {

// A kind, and a size of any length.
constexpr size_t kMostFramingBytes = 1 + protozero::max_varint_length;

constexpr uint64_t kNoVarint = UINT64_MAX;

// kNoVarint where the bytes end first, or are none. A GEMM has five, so this is most of the
// reading.
[[gnu::always_inline]] inline uint64_t TakeVarint(std::string_view& bytes) {
  const char* next = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    return kNoVarint;
  }
}

class Hasher {
 public:
  template <class... Parts>
  Hasher& Add(const Parts&... parts) {
    (AddOne(parts), ...);
    return *this;
  }
  // Never 0.
  uint64_t value() const { return Mix(state_) | 1; }

 private:
  void AddOne(int64_t number) { state_ = Mix(state_ + number + 1); }
  void AddOne(std::string_view text) { state_ = Mix(state_ + std::hash<std::string_view>()(text)); }

  uint64_t state_ = 0;
};

CallDigest DigestOfArguments(const pb::Call& call) {
  Hasher size = Hasher().Add(call.m(), call.n(), call.k(), call.has_batch() ? call.batch() : 1);
  Hasher layout = Hasher().Add(call.transa(), call.transb());
  Hasher meaning = Hasher().Add(call.alpha(), call.beta(), call.epilogue());
  for (const pb::Group& x : call.groups()) {
    size.Add(x.m(), x.n(), x.k(), x.size());
    layout.Add(x.transa(), x.transb());
    meaning.Add(x.alpha(), x.beta());
  }
  Hasher row = Hasher().Add(call.m(), call.k(), call.transa(), call.a().order());
  for (const pb::Matrix* x : {&call.a(), &call.b(), call.has_d() ? &call.d() : &call.c()}) {
    const bool is_broadcast = call.batch() > 1 && x->batch_mode() == 0 && x->stride() == 0;
    layout.Add(x->type(), x->order(), is_broadcast, x->plane_offset() != 0);
    row.Add(x->type());
  }
  const auto narrow = [](const Hasher& x) { return static_cast<uint32_t>(x.value()); };
  return {narrow(size), narrow(layout), narrow(meaning), narrow(row)};
}

}  // namespace

TraceReader::TraceReader(File file, std::string name)
    : file_(std::move(file)), name_(std::move(name)) {
  ReadHeader();
  Entry entry;
  if (!NextEntry(entry) || entry.kind != TraceEntry::kProcess ||
      !process_.ParseFromString(std::string(entry.bytes)))
    throw Error("{}: the trace is {} at its start", name_,
                end_ == End::kCutShort ? "cut off" : "damaged");
}

void TraceReader::ReadHeader() {
  TraceHeader header;
  Buffer(sizeof(header));
  if (unread_.size() < sizeof(header) || !unread_.starts_with(BytesOf(header.magic)))
    throw Error("{}: not a gemmrepro trace, or damaged in its first bytes", name_);
  std::memcpy(&header, unread_.data(), sizeof(header));
  if (header.oldest_format > kTraceFormat) {
    throw Error("{}: it is a trace of format {}, and needs a newer gemmrepro; this one reads {}",
                name_, header.format, kTraceFormat);
  }
  unread_.remove_prefix(sizeof(header));
  offset_ = sizeof(header);
}

void TraceReader::Buffer(size_t bytes) {
  constexpr size_t kUsualRead = 64 * kKiB;
  if (unread_.size() >= bytes) return;
  buffer_ = file_.ReadAt(offset_, static_cast<int64_t>(std::max(bytes, kUsualRead)));
  unread_ = buffer_;
}

bool TraceReader::NextEntry(Entry& entry) {
  const auto stop = [&](End end) {
    end_ = end;
    return false;
  };
  Buffer(kMostFramingBytes);
  if (unread_.empty()) return stop(End::kCutShort);
  std::string_view rest = unread_.substr(1);
  const uint64_t size = TakeVarint(rest);
  if (size == kNoVarint)
    return stop(unread_.size() < kMostFramingBytes ? End::kCutShort : End::kDamaged);
  if (size > kMostTraceEntryBytes) return stop(End::kDamaged);
  uint32_t check = 0;
  const size_t framing = unread_.size() - rest.size();
  const size_t whole = framing + size + sizeof(check);
  Buffer(whole);
  if (unread_.size() < whole) return stop(End::kCutShort);
  entry = {static_cast<TraceEntry>(unread_[0]),
           unread_.substr(framing, size),
           {offset_ + static_cast<int64_t>(framing), size}};
  std::memcpy(&check, &unread_[framing + size], sizeof(check));
  if (check != CheckOfTraceEntry(offset_, entry.kind, entry.bytes)) return stop(End::kDamaged);
  unread_.remove_prefix(whole);
  offset_ += static_cast<int64_t>(whole);
  return true;
}

bool TraceReader::ReadGemm(std::string_view bytes, TracedGemm& gemm) const {
  const uint64_t sequence = TakeVarint(bytes);
  const uint64_t call = TakeVarint(bytes);
  const uint64_t place = TakeVarint(bytes);
  const uint64_t steps_begun = TakeVarint(bytes);
  if (sequence > INT64_MAX || call - 1 >= calls_.size() || place - 1 >= places_.size() ||
      steps_begun > UINT32_MAX || bytes.size() < sizeof(gemm.prints))
    return false;
  gemm = {static_cast<int64_t>(sequence), static_cast<uint32_t>(call), static_cast<uint32_t>(place),
          static_cast<uint32_t>(steps_begun)};
  std::memcpy(&gemm.prints, bytes.data(), sizeof(gemm.prints));
  return true;
}

bool TraceReader::DefineCall(const Entry& entry) {
  pb::TracedCall& traced = scratch_;
  if (!traced.ParseFromArray(entry.bytes.data(), static_cast<int>(entry.bytes.size())))
    return false;
  CallDigest digest = DigestOfArguments(traced.call());
  Hasher names;
  Hasher grids;
  for (const pb::TracedKernel& kernel : traced.kernels()) {
    if (kernel.name() - size_t{1} >= kernel_names_.size()) return false;
    names.Add(static_cast<int64_t>(kernel_names_[kernel.name() - 1].digest));
    grids.Add(kernel.blocks_x(), kernel.blocks_y(), kernel.blocks_z());
  }
  if (!traced.kernels().empty()) digest.kernels = names.value();
  digest.grids = grids.value();
  if (traced.has_algorithm())
    digest.algorithm = Hasher().Add(traced.algorithm().SerializeAsString()).value();
  digest.has_fingerprints = !traced.lacks_fingerprints();
  digest.has_all_inputs = !traced.lacks_an_input();
  digest.has_first_row = digest.has_fingerprints && !traced.lacks_first_row();
  sizes_.insert(digest.size);
  calls_.push_back({entry.span, digest});
  return true;
}

bool TraceReader::DefinePlace(const Entry& entry) {
  pb::TracedPlace traced;
  if (!traced.ParseFromString(std::string(entry.bytes))) return false;
  const pb::Place& place = traced.place();
  Hasher hasher = Hasher().Add(place.user().function(), place.function(), place.autograd_node());
  PlaceDigest digest{
      .without_lines = hasher.value(),
      .thread = threads_.try_emplace(traced.thread(), threads_.size()).first->second};
  hasher.Add(place.user().line(), place.forward().line(), place.module());
  if (place.ByteSizeLong() > 0) digest.exact = hasher.value();
  exact_places_.insert(digest.exact);
  places_.push_back({entry.span, digest});
  return true;
}

bool TraceReader::TakeIn(const Entry& entry) {
  std::string_view bytes = entry.bytes;
  switch (entry.kind) {
    case TraceEntry::kEnvironment:
      environments_.push_back({entry.span, calls_.size()});
      return true;
    case TraceEntry::kKernelName:
      kernel_names_.push_back({entry.span, std::hash<std::string_view>()(bytes)});
      return true;
    case TraceEntry::kPlace:
      return DefinePlace(entry);
    case TraceEntry::kCall:
      return DefineCall(entry);
    case TraceEntry::kGap: {
      const uint64_t count = TakeVarint(bytes);
      gemms_missing_ = Plus(gemms_missing_, static_cast<int64_t>(std::min<uint64_t>(count, kHuge)));
      return count != kNoVarint;
    }
    case TraceEntry::kEnd:
      end_ = End::kInOrder;
      return true;
    default:
      return true;
  }
}

bool TraceReader::Next(TracedGemm& gemm) {
  for (Entry entry; end_ == End::kNotReached && NextEntry(entry);) {
    if (entry.kind == TraceEntry::kGemm && ReadGemm(entry.bytes, gemm)) {
      ++gemms_read_;
      return true;
    }
    if (entry.kind == TraceEntry::kGemm || !TakeIn(entry)) end_ = End::kDamaged;
    if (std::max({calls_.size(), places_.size(), kernel_names_.size(), environments_.size()}) >
        kMostDefinitions)
      end_ = End::kTooManyDefinitions;
  }
  return false;
}

pb::TracedCall TraceReader::ReadCall(const TracedGemm& gemm) const {
  auto traced = Parsed<pb::TracedCall>(BytesAt(calls_[gemm.call - 1].span));
  try {
    ToCall(traced.call());
  } catch (const Error& error) {
    throw Error("{}: GEMM {}: {}", name_, gemm.sequence, error.what());
  }
  return traced;
}

pb::TracedPlace TraceReader::ReadPlace(const TracedGemm& gemm) const {
  auto traced = Parsed<pb::TracedPlace>(BytesAt(places_[gemm.place - 1].span));
  if (gemm.steps_begun > 0) traced.mutable_place()->set_step(gemm.steps_begun - 1);
  return traced;
}

pb::Environment TraceReader::ReadEnvironment(const TracedGemm& gemm) const {
  const auto later =
      std::ranges::lower_bound(environments_, gemm.call, {}, &Defined<size_t>::digest);
  pb::Environment environment;
  if (later != environments_.begin() && !environment.ParseFromString(BytesAt((later - 1)->span)))
    environment.Clear();
  return environment;
}

std::string TraceReader::ReadKernelName(uint32_t number) const {
  const bool is_defined = number - size_t{1} < kernel_names_.size();
  return is_defined ? Printable(BytesAt(kernel_names_[number - 1].span)) : "";
}

}  // namespace gemmrepro
