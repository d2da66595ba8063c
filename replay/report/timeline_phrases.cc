#include "replay/report/timeline_phrases.h"

#include <algorithm>

#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

std::string LineText(const pb::SourceLine& line) {
  return Format("{}:{} in {}", line.file(), line.line(), line.function());
}

// All but what PlaceText() says, a line each.
std::vector<std::string> DetailsOf(const pb::Place& place) {
  std::vector<std::string> lines;
  if (place.has_user() && place.has_innermost())
    lines.push_back("innermost: " + LineText(place.innermost()));
  if (!place.autograd_node().empty() && (place.has_user() || place.has_innermost()))
    lines.push_back("backward pass: " + place.autograd_node());
  if (place.has_forward()) lines.push_back("forward: " + LineText(place.forward()));
  std::vector<std::string> watched;
  if (!place.module().empty()) watched.push_back("module: " + place.module());
  if (place.has_step()) watched.push_back(Format("step {}", Digits(place.step())));
  if (!watched.empty()) lines.push_back(Join(watched, ", "));
  return lines;
}

const char* HintText(pb::Hint hint) {
  switch (hint) {
    case pb::HINT_FUNCTION_OF_ASSERT:
      return "the assert's message names it";
    case pb::HINT_FILE_OF_ASSERT:
      return "its name fits the assert's source file";
    case pb::HINT_INDEXES:
      return "it indexes by its data";
    case pb::HINT_NEW_KERNEL:
      return "it had not run before";
    default:
      return "";
  }
}

std::string LaunchText(const pb::Launch& launch) {
  std::string text =
      launch.kernel().empty() ? "a kernel of unknown name" : ShortKernelName(launch.kernel());
  if (launch.graph() != 0)
    text = launch.kernel().empty() ? Format("graph {}", launch.graph())
                                   : Format("{} in graph {}", text, launch.graph());
  std::vector<std::string> remarks;
  if (launch.by() == pb::ISSUER_GEMM)
    remarks.push_back(Format("of GEMM {}", Digits(launch.call())));
  if (launch.by() == pb::ISSUER_OTHER_CUBLAS) remarks.emplace_back("of cuBLAS");
  if (launch.times() > 1) remarks.push_back(Count(launch.times(), "time"));
  if (const char* hint = HintText(launch.hint()); *hint != '\0') remarks.emplace_back(hint);
  return remarks.empty() ? text : Format("{} ({})", text, Join(remarks, "; "));
}

void ListLaunches(const pb::Launches& launches, int most_shown, Section& section) {
  const int shown = std::min(most_shown, launches.suspects_size());
  for (int i = 0; i < shown; ++i) {
    const pb::Launch& launch = launches.suspects(i);
    const std::string margin = launches.exact() ? "" : "   ";
    section.facts.emplace_back(
        "", launches.exact() ? LaunchText(launch) : Format("{}. {}", i + 1, LaunchText(launch)));
    if (const std::string place = AtPlace(launch.place()); !place.empty())
      section.facts.emplace_back("", margin + place.substr(1));
    for (const std::string& line : DetailsOf(launch.place()))
      section.facts.emplace_back("", margin + line);
  }
  if (shown < launches.suspects_size()) {
    section.facts.emplace_back("", Format("and {} more, which `inspect --json` lists",
                                          Digits(launches.suspects_size() - shown)));
  }
}

std::string ActionText(const pb::Manifest& manifest, const pb::Action& action) {
  const auto call = [&] {
    return manifest.events(static_cast<int>(action.target())).observed().sequence();
  };
  switch (action.verb()) {
    case pb::VERB_CALL:
      return Format("call {}", call());
    case pb::VERB_MARK:
      return Format("record event {}", action.target());
    case pb::VERB_WAIT:
      return Format("wait for event {}", action.target());
    case pb::VERB_SYNC:
      return "the host waits for it";
    case pb::VERB_FREE:
      return Format("free {} of call {}", InfoOf(*FindRole(action.role())).label, call());
    case pb::VERB_BEGIN_CAPTURE:
      return Format("begin to capture graph {}", action.target());
    case pb::VERB_END_CAPTURE:
      return "end the capture";
    default:
      return Format("launch graph {}", action.target());
  }
}

}  // namespace

std::string PlaceText(const pb::Place& place) {
  if (place.has_user()) return LineText(place.user());
  if (place.has_innermost()) return LineText(place.innermost());
  if (!place.autograd_node().empty()) return place.autograd_node() + " of a backward pass";
  return ShortKernelName(place.function());
}

std::string AtPlace(const pb::Place& place) {
  const std::string text = PlaceText(place);
  return text.empty()
             ? ""
             : Format(" {} {}", place.has_user() || place.has_innermost() ? "at" : "in", text);
}

// A generic kernel of PyTorch says what it does only in its template arguments, so the start of
// those is kept.
std::string ShortKernelName(std::string_view kernel) {
  constexpr size_t kLongest = 80;
  std::string name(kernel.substr(0, 16 * kLongest));
  for (const std::string_view noise : {"(anonymous namespace)::", "at::native::", "void "}) {
    for (size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at))
      name.erase(at, noise.size());
  }
  name.resize(std::min({name.size(), name.find('(', 1), name.find("::{lambda")}));
  const bool is_cut_in_arguments = std::ranges::count(name, '<') > std::ranges::count(name, '>');
  return name.size() > kLongest || is_cut_in_arguments ? name.substr(0, kLongest) + "..." : name;
}

std::optional<Section> LineSection(const pb::Place& place) {
  Section section{place.function().empty() ? "Line" : "Function", PlaceText(place)};
  for (std::string& line : DetailsOf(place)) section.facts.emplace_back("", std::move(line));
  return section.lead.empty() && section.facts.empty() ? std::nullopt : std::optional(section);
}

std::optional<Section> LaunchesSection(const pb::Manifest& manifest, int most_shown) {
  const pb::Launches& launches = manifest.launches();
  if (launches.suspects().empty()) return std::nullopt;
  Section section{"Launches",
                  Format("{}{} since the GPU was last seen healthy, the likeliest first",
                         launches.incomplete() ? "at least " : "", Digits(launches.count()))};
  if (launches.exact()) section = {"Culprit"};
  ListLaunches(launches, most_shown, section);
  return section;
}

std::optional<Section> UnorderedSection(const pb::Manifest& manifest, int most_shown) {
  if (manifest.unordered().suspects().empty()) return std::nullopt;
  Section section{
      "Beside it",
      "launches on other streams that nothing orders against the call, the nearest first"};
  ListLaunches(manifest.unordered(), most_shown, section);
  return section;
}

std::optional<Section> SequenceSection(const pb::Manifest& manifest) {
  if (manifest.sequence().empty()) return std::nullopt;
  Section section{"Sequence"};
  for (const pb::Action& action : manifest.sequence()) {
    section.facts.emplace_back(
        action.verb() == pb::VERB_FREE ? "host" : Format("stream {}", action.stream()),
        ActionText(manifest, action));
  }
  return section;
}

}  // namespace gemmrepro
