#include "proto/read/manifest.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/oracle/operands.h"
#include "core/system/environment.h"
#include "proto/read/convert.h"
#include "proto/read/queries.h"
#include "proto/write/container.h"

namespace gemmrepro {
namespace {

int64_t ListEntriesOfCall(const pb::Call& call) {
  int64_t entries = call.buffers_size() + call.groups_size() + call.assumed_size();
  for (const pb::Buffer& buffer : call.buffers()) entries += buffer.elements_size();
  return entries;
}

int64_t ListEntriesIn(const google::protobuf::Message& message) {
  if (const auto* call = dynamic_cast<const pb::Call*>(&message)) return ListEntriesOfCall(*call);
  const auto [type, reflection] = std::pair(message.GetDescriptor(), message.GetReflection());
  int64_t entries = 0;
  for (int i = 0; i < type->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = type->field(i);
    const int size = field->is_repeated() ? reflection->FieldSize(message, field) : 0;
    entries += size;
    if (field->message_type() == nullptr || field->message_type() == pb::Operand::descriptor())
      continue;
    for (int at = 0; at < size; ++at)
      entries += ListEntriesIn(reflection->GetRepeatedMessage(message, field, at));
    if (!field->is_repeated() && reflection->HasField(message, field))
      entries += ListEntriesIn(reflection->GetMessage(message, field));
  }
  return entries;
}

// Counting needs reflection, which is slow. Nearly all of a large manifest lies in its calls, and
// elsewhere an entry takes at least a byte, so a bound nearly always settles the question.
bool HasTooManyListEntries(const pb::Manifest& manifest) {
  auto at_most = static_cast<int64_t>(manifest.ByteSizeLong());
  for (const pb::Event& event : manifest.events())
    at_most += ListEntriesOfCall(event.call()) - event.call().GetCachedSize();
  return at_most > kMaxListEntries && ListEntriesIn(manifest) > kMaxListEntries;
}

void ValidateOperands(const pb::Manifest& manifest, const Call& call) {
  if (manifest.operands_size() == 0) return;
  const std::vector<OperandSlot> slots = SlotsOf(call);
  const auto inputs = std::ranges::count(slots, false, &OperandSlot::output);
  bool agrees = manifest.operands_size() == inputs || manifest.operands_size() == std::ssize(slots);
  for (int i = 0; agrees && i < manifest.operands_size(); ++i) {
    const pb::Operand& operand = manifest.operands(i);
    agrees = operand.role() == InfoOf(slots[i].role).name && operand.group() == slots[i].part &&
             operand.output() == slots[i].output && operand.bytes() == slots[i].bytes;
  }
  if (!agrees) throw Error("its operands do not fit its call");
}

void ValidateSequence(const pb::Manifest& manifest) {
  if (manifest.has_rival() &&
      (manifest.rival().event() >= static_cast<uint32_t>(manifest.events_size()) ||
       !FindRole(manifest.rival().role())))
    throw Error("its rival is not among its calls, or has no role");
  if (manifest.sequence().empty()) return;
  for (const pb::Action& action : manifest.sequence()) {
    if (!pb::Verb_IsValid(action.verb()))
      throw Error("its sequence has an action that this version does not know");
    if (action.verb() == pb::VERB_FREE && !FindRole(action.role()))
      throw Error("its sequence frees \"{}\", which is no operand", Printable(action.role()));
  }
  if (const std::optional<std::string> flaw =
          FlawOf(ReadSequence(manifest), manifest.events_size()))
    throw Error("its sequence cannot be run: {}", *flaw);
}

// Finds which buffers of each next call are those of earlier calls.
class BufferLinks {
 public:
  // Adds the call as a step of `all`.
  void Append(const pb::Call& message, Case one, Case& all) {
    PerRole<uint32_t> stated_ids{};
    PerRole<BufferId> known{};
    for (const pb::Buffer& stated : message.buffers()) {
      if (stated.id() == 0 || !stated.alias_of().empty()) continue;
      const Role role = *FindRole(stated.role());
      const Operand operand = one.subject().operands[role];
      if (!operand) continue;
      stated_ids[role] = stated.id();
      const BufferId earlier = Match(stated.id(), one.buffer(operand.buffer), all);
      if (std::ranges::find(known, earlier) == known.end()) known[role] = earlier;
    }
    AppendStep(all, std::move(one), known);
    for (const auto& role : kRoles) {
      if (stated_ids[role.key] != 0)
        by_stated_id_[stated_ids[role.key]] = all.subject().operands[role.key].buffer;
    }
  }

 private:
  // The earlier buffer with this id, unless the calls disagree about it, as they may in a bundle
  // that was edited. One that is no longer CUDA memory has been freed.
  BufferId Match(uint32_t stated_id, const Buffer& now, Case& all) const {
    const auto found = by_stated_id_.find(stated_id);
    if (found == by_stated_id_.end()) return kNoBuffer;
    Buffer& earlier = all.buffer(found->second);
    const bool is_freed = now.memory == Memory::kNotCuda &&
                          now.misalignment == earlier.misalignment &&
                          !IsOneOf(earlier.memory, Memory::kNotCuda, Memory::kUnknown);
    if (is_freed && !earlier.freed_before_step)
      earlier.freed_before_step = static_cast<int>(all.steps.size());
    return is_freed || earlier == now ? found->second : kNoBuffer;
  }

  std::unordered_map<uint32_t, BufferId> by_stated_id_;
};

}  // namespace

void Validate(const pb::Manifest& manifest) {
  if (manifest.events_size() == 0) throw Error("it holds no call");
  if (manifest.events_size() > kMaxEvents)
    throw Error("it holds more than {} calls", Digits(kMaxEvents));
  if (HasTooManyListEntries(manifest))
    throw Error("its lists hold more than {} entries", Digits(kMaxListEntries));
  if (manifest.subject() >= static_cast<uint32_t>(manifest.events_size()))
    throw Error("its subject is not among its calls");
  for (const pb::Event& event : manifest.events()) {
    const Call call = ToCall(event.call());
    if (&event == &SubjectOf(manifest)) ValidateOperands(manifest, call);
  }
  ValidateSequence(manifest);
}

Case ReadStep(const pb::Manifest& manifest, int event) {
  Call call = ToCall(manifest.events(event).call());
  call.tf32_forced = std::ranges::any_of(manifest.environment().variables(), [](const pb::Pair& x) {
    return ForcesTf32(x.name(), x.value());
  });
  Case one = CaseOf(call);
  one.subject().stream = manifest.events(event).observed().stream();
  return one;
}

Sequence ReadSequence(const pb::Manifest& manifest) {
  Sequence sequence;
  for (const pb::Action& x : manifest.sequence())
    sequence.push_back(
        {static_cast<Verb>(x.verb()), x.stream(), x.target(), FindRole(x.role()).value_or(Role{})});
  return sequence;
}

void SetSequence(const Sequence& sequence, pb::Manifest& manifest) {
  manifest.clear_sequence();
  for (const Action& action : sequence) {
    pb::Action& x = *manifest.add_sequence();
    x.set_verb(static_cast<pb::Verb>(action.verb));
    x.set_stream(action.stream);
    x.set_target(action.target);
    if (action.verb == Verb::kFree) x.set_role(std::string(InfoOf(action.role).name));
  }
}

Case ReadCase(const pb::Manifest& manifest) {
  Case all{.sequence = ReadSequence(manifest)};
  all.steps.reserve(manifest.events_size());
  BufferLinks links;
  for (int event = 0; event < manifest.events_size(); ++event)
    links.Append(manifest.events(event).call(), ReadStep(manifest, event), all);
  return all;
}

}  // namespace gemmrepro
