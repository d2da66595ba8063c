#include "capture/bundling/selected_writer.h"

#include <fcntl.h>

#include "capture/bundling/manifest.h"
#include "core/base/error.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {

Incident SelectedWriter::IncidentOf(WaitingCall& call) const {
  const Observed& observed = call.event.observed;
  Incident incident{.trigger = field::Trigger::TRIGGER_SELECTED,
                    .rank = journal_.owner().known_rank(),
                    .calls = observed.sequence};
  if (name_frames_) incident.backtrace = name_frames_(call.backtrace);
  if (const std::optional<Frame> caller = journal_.Caller(observed.caller);
      caller && incident.backtrace.empty())
    incident.backtrace = {*caller};
  incident.events.push_back(std::move(call.event));
  LookUpNames(journal_.names(), incident);
  return incident;
}

void SelectedWriter::WriteBlock(const Options& options) {
  const int64_t calls = std::ssize(block_.calls);
  if (calls == 0) return;
  Counters& counters = journal_.counters();
  block_.shared = EncodeSharedManifest(journal_.Environment());
  try {
    const std::string bytes = EncodeBlock(block_);
    if (store_.Read().bytes() + part_bytes_ + std::ssize(bytes) > options.max_bytes) {
      store_.Lose(Counter::kOverMaxBytes, counters, calls);
    } else {
      store_.run().Create();
      if (part_.empty()) part_ = store_.run().NewPart();
      File::Open(part_, O_WRONLY | O_CREAT | O_APPEND).AppendWhole(bytes);
      part_bytes_ += std::ssize(bytes);
      counters.Add(Counter::kCallsPacked, calls);
    }
  } catch (const Error& error) {
    store_.Lose(Counter::kUnwritable, counters, calls);
    if (trouble_.empty()) trouble_ = Format("cannot write a pack: {}", error.what());
  }
  block_.calls.clear();
  block_bytes_ = 0;
}

void SelectedWriter::AddToBlock(Incident incident, const Options& options) {
  if (options.operands) journal_.counters().Add(Counter::kPackedWithoutOperands);
  incident.operands = nullptr;
  incident.environment.clear();
  incident.recorded_with = options;
  block_.calls.push_back({SignatureOf(incident), FileStemOf(incident), EncodeManifest(incident)});
  block_bytes_ += std::ssize(block_.calls.back().manifest);
  if (std::ssize(block_.calls) == kMaxCallsInBlock || block_bytes_ > kMaxBlockBytes / 4)
    WriteBlock(options);
}

void SelectedWriter::Pack(Incident incident, const Options& options) {
  AddToBlock(std::move(incident), options);
  WriteBlock(options);
}

void SelectedWriter::WriteFile(WaitingCall& call, const Options& options) {
  Incident incident = IncidentOf(call);
  incident.environment = journal_.Environment();
  try {
    const Stored stored = store_.Write(incident, options, Gravity::kSelected, journal_.counters());
    if (stored.kind == Stored::Kind::kForPack) AddToBlock(std::move(incident), options);
  } catch (const Error& error) {
    if (trouble_.empty()) trouble_ = error.what();
  }
}

void SelectedWriter::PackQueue(CallQueue& queue, const Options& options) {
  CallQueue::Batch batch = queue.Peek(kMaxCallsInBlock);
  for (WaitingCall& call : batch.calls) AddToBlock(IncidentOf(call), options);
  WriteBlock(options);
  queue.Release(batch);
}

void SelectedWriter::Drain(const Options& options) {
  Backlog* backlog = journal_.backlog();
  if (backlog == nullptr) return;
  while (backlog->for_files.bytes_used() != 0) {
    CallQueue::Batch batch = backlog->for_files.Peek(kMaxCallsInBlock);
    for (WaitingCall& call : batch.calls) {
      WriteFile(call, options);
      while (backlog->for_packs.bytes_used() > CallQueue::kBytes / 4)
        PackQueue(backlog->for_packs, options);
    }
    WriteBlock(options);
    backlog->for_files.Release(batch);
  }
  while (backlog->for_packs.bytes_used() != 0) PackQueue(backlog->for_packs, options);
}

}  // namespace gemmrepro
