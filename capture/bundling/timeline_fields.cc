#include "capture/bundling/timeline_fields.h"

namespace gemmrepro {
namespace {

std::string_view TextOf(NameId id, const NameTexts& names) {
  const auto found = names.find(id);
  return found != names.end() ? std::string_view(found->second) : "";
}

std::string EncodeLine(NameId id, const NameTexts& names) {
  namespace f = field::SourceLine;
  const SourceLine line = SourceLine::FromJoined(TextOf(id, names));
  return Wire()
      .Text(f::file, line.file)
      .Number(f::line, line.number)
      .Text(f::function, line.function)
      .bytes();
}

std::string EncodeLaunches(const Launches& launches, const NameTexts& names) {
  Wire wire;
  for (const LaunchSuspect& suspect : launches.suspects) {
    namespace f = field::Launch;
    const Activity& last = suspect.last;
    wire.Message(field::Launches::suspects,
                 Wire()
                     .Text(f::kernel, suspect.kernel)
                     .Bytes(f::place, EncodePlace(last.origin, names))
                     .Number(f::by, last.by)
                     .Number(last.kind == Activity::Kind::kGraph ? f::graph : f::call, last.detail)
                     .Number(f::times, suspect.times)
                     .Number(f::hint, suspect.hint)
                     .bytes());
  }
  return wire.Number(field::Launches::count, launches.count)
      .Number(field::Launches::incomplete, launches.incomplete)
      .Number(field::Launches::exact, launches.exact)
      .bytes();
}

std::string EncodeAction(const Action& action) {
  namespace f = field::Action;
  return Wire()
      .Number(f::verb, action.verb)
      .Number(f::stream, action.stream)
      .Number(f::target, action.target)
      .Text(f::role, action.verb == Verb::kFree ? InfoOf(action.role).name : "")
      .bytes();
}

}  // namespace

std::string EncodePlace(const Origin& origin, const NameTexts& names) {
  namespace f = field::Place;
  return Wire()
      .Bytes(f::user, EncodeLine(origin.line, names))
      .Bytes(f::innermost, EncodeLine(origin.innermost, names))
      .Text(f::function, TextOf(origin.function, names))
      .Text(f::autograd_node, TextOf(origin.node, names))
      .Bytes(f::forward, EncodeLine(origin.forward, names))
      .Text(f::module, TextOf(origin.module, names))
      .Present(f::step, When(origin.steps_begun > 0, origin.steps_begun - 1))
      .bytes();
}

void AddTimelineFields(const Observed& observed, const NameTexts& names, Wire& observation) {
  namespace f = field::Observation;
  observation.Bytes(f::place, EncodePlace(observed.origin, names))
      .Number(f::graph, observed.graph)
      .Number(f::finished, observed.finished);
  if (observed.freed_role < 0) return;
  observation.Message(
      f::freed, Wire()
                    .Text(field::Freed::role, InfoOf(static_cast<Role>(observed.freed_role)).name)
                    .Bytes(field::Freed::place, EncodePlace(observed.freed_at, names))
                    .Number(field::Freed::after_call, observed.freed_after_call)
                    .Number(field::Freed::after_capture, observed.freed_after_capture)
                    .bytes());
}

void AddTimelineFields(const Incident& incident, Wire& manifest) {
  namespace f = field::Manifest;
  if (incident.launches)
    manifest.Message(f::launches, EncodeLaunches(*incident.launches, incident.names));
  if (incident.unordered)
    manifest.Message(f::unordered, EncodeLaunches(*incident.unordered, incident.names));
  for (const Action& action : incident.sequence)
    manifest.Message(f::sequence, EncodeAction(action));
  if (!incident.rival) return;
  manifest.Message(f::rival, Wire()
                                 .Number(field::Rival::event, incident.rival->event)
                                 .Text(field::Rival::role, InfoOf(incident.rival->role).name)
                                 .bytes());
}

}  // namespace gemmrepro
