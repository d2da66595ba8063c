// The words for verdicts that rest on the order of launches, waits and frees.
#include <algorithm>

#include "replay/report/timeline_phrases.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {

std::string VerdictWriter::FreeText() const {
  const pb::Freed& freed = evidence.observed.freed();
  const std::string place = AtPlace(freed.place());
  if (freed.after_capture())
    return Format("It was freed{} after the call was captured, and the graph was launched again.",
                  place);
  return place.empty() ? "" : Format("It was freed{}.", place);
}

VerdictWords VerdictWriter::operator()(reason::UnorderedWrites why) const {
  const pb::Manifest& manifest = evidence.manifest;
  const auto call_text = [&](uint32_t event) {
    const pb::Observation& x = manifest.events(static_cast<int>(event)).observed();
    return Format("GEMM {}{}", Digits(x.sequence()), AtPlace(x.place()));
  };
  std::string replayed;
  if (evidence.FailedInSequence())
    replayed = "Replayed together they fail, and each is right by itself.";
  else if (evidence.PassedWhenReplayed())
    replayed = "They did not collide in this replay. That is a matter of timing.";
  return {
      Format("Two GEMMs on different streams {}, and nothing orders them.",
             why.is_workspace ? "use one workspace" : "write one output"),
      {Format("They are {}, and {}.", call_text(manifest.rival().event()),
              call_text(manifest.subject())),
       replayed},
      Format("Give each stream {} of its own, or make the second wait for the first with an event.",
             why.is_workspace ? "a workspace" : "an output"),
      ReplayUnlessDone()};
}

VerdictWords VerdictWriter::operator()(reason::InputChanged /*why*/) const {
  std::vector<std::string> inputs;
  for (const Role role : {Role::a, Role::b}) {
    if (std::ranges::count(evidence.observed.changed_inputs(), InfoOf(role).name) > 0)
      inputs.emplace_back(InfoOf(role).label);
  }
  const auto& launches = evidence.manifest.unordered().suspects();
  std::string writer =
      "No launch is known to have run beside it. A copy or the host may have written there.";
  if (!launches.empty()) {
    const pb::Launch& nearest = launches[0];
    writer =
        Format("The nearest launch that nothing orders against it is {}{}.",
               nearest.kernel().empty() ? "on another stream" : ShortKernelName(nearest.kernel()),
               AtPlace(nearest.place()));
  }
  return {Format("{} changed while the call was under way, so something that is not ordered with "
                 "it wrote there.",
                 inputs.empty() ? "An input" : Enumerate(inputs)),
          {writer},
          "Make the handle's stream wait for whatever makes the inputs, and make later writers "
          "wait for the "
          "call. In PyTorch, a tensor that is used on a second stream needs wait_stream() and "
          "record_stream().",
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::UnmappedWhileQueued why) const {
  return {Format("{} was unmapped{} while the call may still have been running.",
                 Sentence(std::string(ShownAs(evidence.call, why.role).label))
                     .substr(0, ShownAs(evidence.call, why.role).label.size()),
                 AtPlace(evidence.observed.freed().place())),
          {"Nothing had waited for the call, and cuMemUnmap does not."},
          "Wait for the call's stream before its memory is unmapped.",
          Share()};
}

}  // namespace gemmrepro
