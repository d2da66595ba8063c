#include "capture/checks/trace_book.h"

#include <chrono>

#include "capture/bundling/timeline_fields.h"
#include "proto/write/encode.h"

namespace gemmrepro {
namespace {

// Beyond this the book forgets, and defines anew what comes again. So its memory stays flat.
constexpr size_t kMostRemembered = 100'000;

// With nothing in it that varies between two equal runs.
std::string EncodeTracedCall(Call call) {
  for (Pointer& pointer : call.pointers) pointer.available = 0;
  call.elements = {};
  call.algorithm.has_bytes = false;
  BufferIds ids;
  return EncodeCall(call, ids);
}

uint64_t HashOfScalar(const Scalar& scalar) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(scalar.bytes.data()), scalar.size});
}

}  // namespace

TraceBook::TraceBook(const Journal& journal, TraceSpool& spool, const RunIdentity& run,
                     bool is_filtered)
    : journal_(journal), spool_(spool) {
  namespace f = field::TracedProcess;
  const JournalOwner owner = journal.owner();
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  spool.NameFile(Format("trace{}-{:08x}{}", owner.rank >= 0 ? Format("-rank{}", owner.rank) : "",
                        static_cast<uint32_t>(owner.token), kTraceExtension));
  encoder_.Add(TraceEntry::kProcess,
               Wire()
                   .Text(f::writer, GEMMREPRO_VERSION)
                   .Number(f::run, std::hash<std::string>()(run.id + std::to_string(run.recorder)))
                   .Number(f::is_filtered, is_filtered)
                   .Present(f::rank, owner.known_rank())
                   .Number(f::began_microseconds, since_1970 / std::chrono::microseconds(1))
                   .bytes());
}

uint64_t TraceBook::KeyOf(const Event& event, const FingerprintPlan& plan) {
  const auto& [call, observed] = event;
  uint64_t key = Mix(SignatureOf(call) + HashOfScalar(call.alpha)) + HashOfScalar(call.beta);
  for (const Group& group : call.groups)
    key = Mix(Mix(key) + HashOfScalar(group.alpha)) + HashOfScalar(group.beta);
  for (const Role role : kMatrixRoles) key = Mix(key) + AlignmentOf(call.pointers[role].address);
  for (const int part : {observed.device, observed.cublas_version, observed.sm_share,
                         plan.has_fingerprints ? 1 : 0, plan.lacks_an_input ? 1 : 0})
    key = Mix(key) + part;
  return key;
}

uint32_t TraceBook::NumberOfKernel(NameId name) {
  const auto [known, is_new] = kernels_.try_emplace(name, kernels_.size() + 1);
  if (is_new) encoder_.Add(TraceEntry::kKernelName, journal_.names()[name]);
  return known->second;
}

uint32_t TraceBook::NumberOfCall(uint64_t key, const Event& event, const FingerprintPlan& plan,
                                 const KernelsOfCall& kernels, const Algorithm& ran) {
  namespace f = field::TracedCall;
  const auto known = calls_.find(key);
  if (known != calls_.end() && known->second.kernels == kernels.hash) return known->second.number;
  if (std::string now = journal_.Environment(); now != environment_) {
    environment_ = std::move(now);
    encoder_.Add(TraceEntry::kEnvironment, environment_);
  }
  Wire wire;
  wire.Message(f::call, EncodeTracedCall(event.call));
  if (ran.present) wire.Message(f::algorithm, EncodeAlgorithm({.config = ran.config}));
  for (size_t i = 0; i < std::min<size_t>(kernels.count, kernels.first.size()); ++i) {
    namespace k = field::TracedKernel;
    const auto& [name, grid] = kernels.first[i];
    wire.Message(f::kernels, Wire()
                                 .Number(k::name, NumberOfKernel(name))
                                 .Number(k::blocks_x, grid[0])
                                 .Number(k::blocks_y, grid[1])
                                 .Number(k::blocks_z, grid[2])
                                 .bytes());
  }
  wire.Number(f::device, std::max(event.observed.device, 0))
      .Number(f::cublas_version, event.observed.cublas_version)
      .Number(f::sm_share, event.observed.sm_share)
      .Number(f::lacks_fingerprints, !plan.has_fingerprints)
      .Number(f::lacks_an_input, plan.lacks_an_input)
      .Number(f::lacks_first_row, !plan.has_first_row);
  encoder_.Add(TraceEntry::kCall, wire.bytes());
  if (calls_.size() >= kMostRemembered) calls_.clear();
  calls_[key] = {++last_call_, kernels.hash};
  return last_call_;
}

uint32_t TraceBook::NumberOfPlace(const Origin& origin, const Observed& observed) {
  namespace f = field::TracedPlace;
  uint64_t key = std::hash<std::string_view>()(observed.label.view()) + observed.thread;
  for (const NameId name : origin.names()) key = Mix(key) + name;
  if (const auto known = places_.find(key); known != places_.end()) return known->second;
  NameTexts texts;
  for (const NameId name : origin.names()) texts[name] = journal_.names()[name];
  Origin at_any_step = origin;
  at_any_step.steps_begun = 0;
  encoder_.Add(TraceEntry::kPlace, Wire()
                                       .Bytes(f::place, EncodePlace(at_any_step, texts))
                                       .Text(f::label, observed.label.view())
                                       .Number(f::thread, observed.thread)
                                       .bytes());
  if (places_.size() >= kMostRemembered) places_.clear();
  return places_[key] = ++last_place_;
}

}  // namespace gemmrepro
