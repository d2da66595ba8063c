#include "capture/bundling/incident.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "core/call/geometry.h"
#include "proto/write/encode.h"
#include "proto/write/wire.h"

namespace gemmrepro {
namespace {

constexpr size_t kMaxSuspects = 32;
constexpr size_t kMaxFlagged = 64;

// Gives addresses small numbers, in order of appearance. Null stays 0.
class Numbering {
 public:
  int64_t operator()(uint64_t address) {
    if (address == 0) return 0;
    if (std::ranges::find(seen_, address) == seen_.end()) seen_.push_back(address);
    return std::ranges::find(seen_, address) - seen_.begin() + 1;
  }

 private:
  std::vector<uint64_t> seen_;
};

Wire EncodeObserved(const Event& event, Numbering& streams, Numbering& workspaces) {
  namespace f = field::Observation;
  const Observed& x = event.observed;
  return Wire()
      .Number(f::sequence, x.sequence)
      .Present(f::status, When(!x.in_flight, x.status))
      .Number(f::in_flight, x.in_flight)
      .Number(f::error_before, x.error_before)
      .Number(f::error_after, x.error_after)
      .Number(f::synchronized, x.synchronized)
      .Present(f::device, When(x.device >= 0, x.device))
      .Number(f::thread, x.thread)
      .Number(f::stream, streams(x.stream))
      .Number(f::workspace, workspaces(event.call.pointers[Role::workspace].address))
      .Present(f::free_bytes, When(x.free_bytes >= 0, x.free_bytes))
      .Number(f::cublas_version, x.cublas_version)
      .Text(f::label, x.label.view())
      .Present(f::algorithms_found, When(x.algorithms_found >= 0, x.algorithms_found));
}

std::string WhatHappened(const Incident& incident) {
  using namespace field::Trigger;
  switch (incident.trigger) {
    case TRIGGER_STATUS: {
      std::string name =
          NameOf(Vocabulary::kStatus, incident.events[incident.subject].observed.status);
      std::ranges::transform(name, name.begin(),
                             [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
      return "-" + name;
    }
    case TRIGGER_NO_ALGORITHM:
      return "-no_algorithm";
    case TRIGGER_DEVICE_FAULT:
      return "-fault";
    case TRIGGER_PROCESS_DEATH:
      return "-died";
    case TRIGGER_HANG:
      return "-hang";
    case TRIGGER_WRONG_RESULT:
      return "-wrong";
    case TRIGGER_NON_FINITE_OUTPUT:
      return "-nan";
    case TRIGGER_NON_FINITE_INPUT:
      return "-nan_input";
    case TRIGGER_REQUESTED:
      return "-saved";
    default:
      return "";
  }
}

}  // namespace

void KeepSuspects(Incident& incident) {
  std::vector<Event> kept;
  std::set<uint64_t> seen;
  std::ranges::reverse(incident.events);
  for (Event& event : incident.events) {
    const Observed& observed = event.observed;
    const bool flagged = observed.in_flight || FirstOutOfBounds(event.call);
    const bool cleared =
        !IsGemm(event.call.entry) || (observed.synchronized && observed.error_after == 0);
    const bool wanted = kept.empty() || (flagged ? kept.size() < kMaxFlagged
                                                 : !cleared && kept.size() < kMaxSuspects);
    // A call on a dead context does not stand for the same call on a live one.
    const uint64_t key = SignatureOf(event.call) + Mix(observed.stream) + observed.error_before +
                         (observed.in_flight ? Mix(observed.thread) : 0);
    if (wanted && seen.insert(key).second) kept.push_back(std::move(event));
  }
  std::ranges::reverse(kept);
  incident.events = std::move(kept);
  const auto subject = std::ranges::find_if(incident.events, [&](const Event& event) {
    if (incident.cuda_error == 0) return event.observed.in_flight;
    return event.observed.error_before == 0 && FirstOutOfBounds(event.call).has_value();
  });
  incident.subject =
      std::min<size_t>(subject - incident.events.begin(), incident.events.size() - 1);
}

uint64_t SignatureOf(unsigned trigger, uint64_t call_signature, int detail) {
  return Mix(Mix(call_signature + trigger) + detail);
}

uint64_t SignatureOf(const Incident& incident) {
  const Event& subject = incident.events[incident.subject];
  int64_t detail = incident.cuda_error;
  if (incident.trigger == field::Trigger::TRIGGER_STATUS) detail = subject.observed.status;
  if (incident.trigger == field::Trigger::TRIGGER_REQUESTED)
    detail = incident.calls * 1024 + std::ssize(incident.events);
  return SignatureOf(incident.trigger, SignatureOf(subject.call), static_cast<int>(detail));
}

std::string FileStemOf(const Incident& incident) {
  const Call& call = incident.events[incident.subject].call;
  std::string stem = SourceName(InfoOf(call.entry).symbol);
  if (HasShape(call.entry) && !IsGrouped(FormOf(call.entry)))
    stem += Format("-{}x{}x{}", call.m(), call.n(), call.k());
  stem += Format("{}-{:08x}", WhatHappened(incident), SignatureOf(incident) >> 32);
  return incident.rank ? Format("{}-rank{}", stem, *incident.rank) : stem;
}

std::vector<Operand> OperandsToStore(const Incident& incident) {
  if (incident.operands == nullptr) return {};
  std::vector<Operand> operands = incident.operands->list();
  std::erase_if(operands,
                [&](const Operand& operand) { return operand.output && !incident.with_outputs; });
  return operands;
}

std::string EncodeManifest(const Incident& incident) {
  namespace f = field::Manifest;
  Wire wire;
  wire.Text(f::writer, GEMMREPRO_VERSION)
      .Number(f::trigger, incident.trigger)
      .Number(f::subject, incident.subject)
      .Bytes(f::environment, incident.environment);
  Numbering streams;
  Numbering workspaces;
  for (const Event& event : incident.events) {
    Wire observed = EncodeObserved(event, streams, workspaces);
    if (&event == &incident.events[incident.subject]) {
      if (incident.judgement)
        observed.Message(field::Observation::judgement, EncodeJudgement(*incident.judgement));
      if (incident.confirmation)
        observed.Message(field::Observation::confirmation, EncodeJudgement(*incident.confirmation));
    }
    wire.Message(f::events, Wire()
                                .Message(field::Event::call, EncodeCall(event.call))
                                .Message(field::Event::observed, observed.bytes())
                                .bytes());
  }
  namespace p = field::Process;
  wire.Message(f::process, Wire()
                               .Present(p::rank, incident.rank)
                               .Number(p::signal, incident.signal)
                               .Present(p::exit_code, incident.exit_code)
                               .Number(p::cuda_error, incident.cuda_error)
                               .Number(p::calls, incident.calls)
                               .bytes());
  for (const Operand& operand : OperandsToStore(incident)) {
    namespace o = field::Operand;
    wire.Message(f::operands, Wire()
                                  .Text(o::role, InfoOf(operand.role).name)
                                  .Number(o::group, operand.part)
                                  .Number(o::output, operand.output)
                                  .Number(o::bytes, operand.bytes.size())
                                  .bytes());
  }
  for (const Frame& frame : incident.backtrace) {
    namespace r = field::Frame;
    wire.Message(f::backtrace, Wire()
                                   .Text(r::library, frame.library.view())
                                   .Text(r::symbol, frame.symbol.view())
                                   .Number(r::offset, frame.offset)
                                   .bytes());
  }
  for (const std::string& note : incident.notes) wire.Text(f::notes, note);
  return wire.bytes();
}

}  // namespace gemmrepro
