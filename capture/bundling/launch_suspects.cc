// The ranking, strongest first: the kernel that a failed assert's message names; one that is called
// after the assert's source file; one whose name says that it indexes by its data; one that has
// never run before; any other of the program's; cuBLAS's. Among equals the latest comes first,
// since a fault is mostly noticed within milliseconds. Only the order rests on names, and no
// verdict does.
#include "capture/bundling/launch_suspects.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "core/base/one_of.h"
#include "core/base/text.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

using namespace field::Hint;

constexpr size_t kMostSuspects = 200;

bool IsOn(const TimelineLog::Stream& stream, int device) {
  return device < 0 || stream.device == device;
}

bool IsOfCublas(const Activity& launch) {
  return IsOneOf(launch.by, Issuer::kGemm, Issuer::kOtherCublas);
}

// In lower case, with nothing but letters and digits.
std::string Squashed(std::string_view text) {
  std::string letters;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

// "bad" of "void ns::bad(T) [with T = int]". Empty for a lambda.
std::string_view BareFunctionName(std::string_view text) {
  constexpr std::string_view kAnonymous = "<unnamed>::";
  if (Contains(text, "operator()") || Contains(text, "lambda")) return "";
  text = text.substr(0, text.find('('));
  if (const size_t scope = text.rfind(kAnonymous); scope != std::string_view::npos)
    text.remove_prefix(scope + kAnonymous.size());
  text = text.substr(0, text.find('<'));
  return text.substr(text.find_last_of(": ") + 1);
}

bool HasIdentifier(std::string_view text, std::string_view identifier) {
  const auto ends_a_word = [&](size_t at) {
    return at >= text.size() ||
           (std::isalnum(static_cast<unsigned char>(text[at])) == 0 && text[at] != '_');
  };
  for (size_t at = text.find(identifier); !identifier.empty() && at != std::string_view::npos;
       at = text.find(identifier, at + 1)) {
    if (ends_a_word(at - 1) && ends_a_word(at + identifier.size())) return true;
  }
  return false;
}

// "scattergather" of "ScatterGatherKernel.cu".
std::string TopicOfFile(std::string_view file) {
  const std::string stem = Squashed(file.substr(0, file.find('.')));
  return stem.substr(0, stem.find("kernel"));
}

unsigned HintFor(const LaunchSuspect& suspect, bool is_new, const FailedAssert& assertion) {
  if (IsOfCublas(suspect.last)) return HINT_NONE;
  const std::string name = Squashed(suspect.kernel);
  if (assertion.is_known != 0) {
    if (HasIdentifier(suspect.kernel, BareFunctionName(assertion.function.view())))
      return HINT_FUNCTION_OF_ASSERT;
    constexpr size_t kShortestTopic = 4;
    const std::string topic = TopicOfFile(assertion.file.view());
    if (topic.size() >= kShortestTopic && Contains(name, topic)) return HINT_FILE_OF_ASSERT;
  }
  constexpr std::array kIndexing = {"index", "gather",  "scatter",    "embedding",
                                    "loss",  "entropy", "multinomial"};
  if (std::ranges::any_of(kIndexing, [&](const char* word) { return Contains(name, word); }))
    return HINT_INDEXES;
  return is_new ? HINT_NEW_KERNEL : HINT_NONE;
}

std::vector<LaunchSuspect> Grouped(const std::vector<Activity>& launches, const Journal& journal) {
  std::map<std::tuple<Issuer, uint32_t, Origin>, LaunchSuspect> groups;
  std::set<NameId> new_kernels;
  for (const Activity& launch : launches) {
    const bool is_graph = launch.kind == Activity::Kind::kGraph;
    Origin place = launch.origin;
    place.steps_begun = 0;
    LaunchSuspect& suspect =
        groups[{launch.by, is_graph ? launch.detail : launch.name_or_gemms, place}];
    suspect.last = launch;
    if (launch.is_first_of_kernel) new_kernels.insert(launch.name_or_gemms);
    if (suspect.times++ == 0 && !is_graph) suspect.kernel = journal.names()[launch.name_or_gemms];
  }
  std::vector<LaunchSuspect> suspects;
  for (auto& [key, suspect] : groups) {
    const bool is_new =
        suspect.last.by != Issuer::kGraph && new_kernels.contains(suspect.last.name_or_gemms);
    suspect.hint = HintFor(suspect, is_new, journal.failed_assert());
    suspects.push_back(std::move(suspect));
  }
  return suspects;
}

// Keeps those that could have run the kernel, and returns whether there are any.
bool KeepLaunchesOf(std::string_view kernel, const Names& names,
                    std::vector<LaunchSuspect>& suspects) {
  const bool of_program = names.Has(NameKind::kKernelOfProgram, kernel);
  const bool of_cublas = names.Has(NameKind::kKernelOfCublas, kernel);
  std::vector<LaunchSuspect> kept;
  for (LaunchSuspect suspect : suspects) {
    if (suspect.last.kind == Activity::Kind::kGraph) {
      // Its kernels were seen as they were captured.
      suspect.kernel = kernel;
      if (of_program && !of_cublas) suspect.last.by = Issuer::kProgram;
    }
    if (suspect.kernel == kernel) kept.push_back(std::move(suspect));
  }
  if (kept.empty()) return false;
  suspects = std::move(kept);
  return true;
}

}  // namespace

std::vector<Activity> UnfinishedLaunches(const TimelineLog& log, int device) {
  std::vector<Activity> launches = log.Activities();
  std::erase_if(launches, [&](const Activity& x) {
    return !x.is_launch() || x.order <= log.StreamOf(x).finished || !IsOn(log.StreamOf(x), device);
  });
  return launches;
}

bool HasLostLaunches(const TimelineLog& log, int device) {
  return std::ranges::any_of(log.streams, [&](const TimelineLog::Stream& stream) {
    return stream.lost > stream.finished && IsOn(stream, device);
  });
}

void ReopenLaunchOf(std::string_view kernel, const Names& names, TimelineLog& log) {
  const auto may_have_run_it = [&](const Activity& x) {
    return x.kind == Activity::Kind::kGraph || (x.is_launch() && names[x.name_or_gemms] == kernel);
  };
  if (std::ranges::any_of(UnfinishedLaunches(log, -1), may_have_run_it)) return;
  const std::vector<Activity> all = log.Activities();
  const auto last = std::find_if(all.rbegin(), all.rend(), may_have_run_it);
  if (last == all.rend()) return;
  log.streams[last->stream % TimelineLog::kStreams].finished = last->order - 1;
  log.has_gaps = 1;
}

Launches UnorderedLaunchesOf(const Company& company, const Journal& journal) {
  Launches launches{.suspects = Grouped(company.launches, journal),
                    .count = std::ssize(company.launches),
                    .incomplete = company.launches.size() >= Company::kMostLaunches};
  for (LaunchSuspect& suspect : launches.suspects) suspect.hint = HINT_NONE;
  std::ranges::sort(launches.suspects, {}, [&](const LaunchSuspect& x) {
    return std::max(x.last.order, company.order) - std::min(x.last.order, company.order);
  });
  return launches;
}

Launches SuspectsOf(const Fault& fault, const Journal& journal, const TimelineLog& log) {
  const std::vector<Activity> unfinished = UnfinishedLaunches(log, fault.device);
  // A GEMM that ran and showed no launch means that cuBLAS's launches go unseen.
  const auto has_run = [](const Event& x) {
    return IsGemm(x.call.entry) && x.observed.error_before == 0 &&
           !status::IsRefusal(x.observed.status);
  };
  const bool misses_cublas = !log.is_whole() && (journal.has_overwritten_calls() ||
                                                 std::ranges::any_of(journal.Events(), has_run));
  Launches launches{
      .suspects = Grouped(unfinished, journal),
      .count = std::ssize(unfinished),
      .incomplete = log.has_gaps != 0 || HasLostLaunches(log, fault.device) || misses_cublas};
  std::vector<LaunchSuspect>& suspects = launches.suspects;
  const bool is_pinned_down = fault.kernel.empty()
                                  ? log.waits_for_each_launch != 0
                                  : KeepLaunchesOf(fault.kernel, journal.names(), suspects);
  launches.exact = is_pinned_down && suspects.size() == 1 && !launches.incomplete;
  std::ranges::sort(suspects, std::greater(), [](const LaunchSuspect& x) {
    return std::tuple(x.hint, !IsOfCublas(x.last), x.last.order);
  });
  if (suspects.size() > kMostSuspects) suspects.resize(kMostSuspects);
  return launches;
}

}  // namespace gemmrepro
