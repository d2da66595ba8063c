#include "replay/exchange/paste/clue_finder.h"

#include <algorithm>
#include <cctype>

#include "core/base/one_of.h"
#include "core/call/entries.h"
#include "core/call/lt_log.h"
#include "core/call/names.h"
#include "core/call/versions.h"
#include "replay/exchange/paste/denial.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

// How far after a phrase its message may go on.
constexpr size_t kReach = 320;
constexpr size_t kMostOfAKind = 8;
constexpr size_t kLongestReason = 300;

bool IsInName(char letter) {
  return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_';
}

// The first name of a cuBLAS function, such as cublasSgemm_v2. It is followed by "(" or ":", or
// else stands after "when calling". Empty for none.
std::string FunctionIn(std::string_view text) {
  constexpr std::string_view kStart = "cublas";
  constexpr size_t kLongestName = 48;
  for (size_t at = text.find(kStart); at != std::string_view::npos;
       at = text.find(kStart, at + 1)) {
    const std::string_view rest = text.substr(at, kLongestName);
    std::string_view name(rest.begin(), std::ranges::find_if_not(rest, IsInName));
    if (name.starts_with("cublasLtMatmulwith")) return "cublasLtMatmul";
    // Some programs print NVIDIA's description of a status, which may advise this call.
    if (rest.starts_with("cublasCreate()")) continue;
    const bool is_called = name.size() < rest.size() && Contains("(:", rest.substr(name.size(), 1));
    if (is_called && name.size() > kStart.size() && !name.ends_with("_t") &&
        std::isupper(static_cast<uint8_t>(name[kStart.size()])) != 0 && !Contains(name, "Stat") &&
        !Contains(name, "Err") && !Contains(name, "Check"))
      return SourceName(name);
  }
  return "";
}

// The name of a .cu or .cuh file on the passage's first line, in lower case. Empty for none.
std::string SourceFileOn(const Passage& passage) {
  const std::string line = LowerCase(passage.FirstLine(kReach));
  for (size_t dot = line.find(".cu"); dot != std::string::npos; dot = line.find(".cu", dot + 1)) {
    const size_t end = dot + (line.substr(dot).starts_with(".cuh") ? 4 : 3);
    if (end < line.size() && IsInName(line[end])) continue;
    size_t start = dot;
    while (start > 0 && (IsInName(line[start - 1]) || line[start - 1] == '-')) --start;
    return line.substr(start, end - start);
  }
  return "";
}

// As in `case CUBLAS_STATUS_NOT_SUPPORTED:`, where a text quotes a program's source.
bool IsInSourceCode(const Passage& passage) {
  return std::ranges::any_of(std::array{"case", "return", "==", "!="},
                             [&](const char* lead) { return passage.before.ends_with(lead); });
}

template <class Values, class Value>
void AddFew(Values& values, Value value) {
  if (values.size() < kMostOfAKind) values.insert(std::move(value));
}

}  // namespace

ClueFinder::ClueFinder()
    : phrases_(AllPhrases()),
      scanner_(Anchors(), PassageScanner::Mode::kPhrases, [this](size_t index, Passage passage) {
        const Phrase& phrase = phrases_[index];
        if (const std::optional<Captures> captures = MatchAfterAnchor(phrase.pattern, passage)) {
          ++order_;
          phrase.take(passage, *captures);
        }
      }) {}

std::vector<ClueFinder::Phrase> ClueFinder::AllPhrases() {
  std::vector<Phrase> phrases;
  const auto add = [&](const auto& table, auto take) {
    for (const auto& row : table) {
      phrases.push_back({row.pattern, [&row, take](const Passage& passage, const Captures& x) {
                           take(row, passage, x);
                         }});
    }
  };
  add(FailurePhrases(),
      [this](auto& row, auto& passage, auto& x) { TakeFailure(row, passage, x); });
  add(SignPhrases(), [this](auto& row, auto& passage, auto& x) { TakeSign(row, passage, x); });
  add(ProgramPhrases(), [this](auto& row, auto& /*passage*/, auto& x) { TakeProgram(row, x); });
  add(VersionPhrases(), [this](auto& row, auto& /*passage*/, auto& x) { TakeVersion(row, x); });
  add(GpuPhrases(), [this](auto& row, auto& /*passage*/, auto& x) { TakeGpu(row, x); });
  phrases.push_back(
      {"[cublasLt][{process}][",
       [this](const Passage& /*passage*/, const Captures& x) { TakeLoggedLine(x.rest); }});
  phrases.push_back(
      {"^Verdict", [this](const Passage& /*passage*/, const Captures& x) { TakeVerdict(x.rest); }});
  return phrases;
}

std::vector<std::string> ClueFinder::Anchors() const {
  std::vector<std::string> anchors;
  anchors.reserve(phrases_.size());
  for (const Phrase& phrase : phrases_) anchors.push_back(LowerCase(AnchorOf(phrase.pattern)));
  return anchors;
}

// People name the status in a title or a sentence before they paste the message. So a later
// message of the same status may add the function, and then marks the failure's place.
void ClueFinder::TakeFailure(const FailurePhrase& phrase, const Passage& passage,
                             const Captures& captures) {
  const std::string_view after = passage.text.substr(0, kReach);
  const bool names_cublas =
      Contains(LowerCase(passage.JustBefore()), "cublas") || Contains(LowerCase(after), "cublas");
  const int64_t status = captures.Find("status").value_or(phrase.status);
  const bool is_status = status != 0 && FindWord(Vocabulary::kStatus, status) != nullptr;
  if (phrase.status != 0 &&
      (IsInSourceCode(passage) || StanceOn(passage, captures.rest) == Stance::kDenied))
    return;
  if ((phrase.needs_cublas && !names_cublas) || (captures.Find("status") && !is_status)) return;
  if (!clues_.failure) clues_.failure = {.order = order_};
  Clues::Failure& failure = *clues_.failure;
  if (is_status && failure.status && failure.status != status)
    return AddFew(clues_.later_statuses, static_cast<int32_t>(status));
  if (is_status) failure.status = static_cast<int32_t>(status);
  if (!failure.function.empty()) return;
  failure.function = phrase.function;
  if (failure.function.empty()) failure.function = FunctionIn(after);
  if (!failure.function.empty()) failure.order = order_;
}

void ClueFinder::TakeSign(const SignPhrase& phrase, const Passage& passage,
                          const Captures& captures) {
  const Sighting* earlier = clues_.Find(phrase.sign);
  if (earlier != nullptr && !earlier->is_doubted) return;
  const Stance stance = phrase.shown.empty() ? Stance::kStated : StanceOn(passage, captures.rest);
  if (stance == Stance::kDenied) {
    clues_.signs.try_emplace(Sign::kDeniedError);
    return;
  }
  const bool is_doubted = stance == Stance::kDoubted;
  if (earlier != nullptr && is_doubted) return;
  clues_.signs[phrase.sign] = {order_, std::string(phrase.shown), SourceFileOn(captures.rest),
                               is_doubted};
  if (phrase.sign != Sign::kLibraryNotFound) return;
  Passage name = passage;
  name.Take("Lt");
  const int64_t major = name.Take(".so.") ? name.TakeNumber().value_or(0) : captures["major"];
  // cublas64_100.dll is of CUDA 10.0.
  if (major > 0 && major < 1000)
    clues_.missing_major = static_cast<int>(major >= 80 ? major / 10 : major);
}

void ClueFinder::TakeProgram(const ProgramPhrase& phrase, const Captures& captures) {
  if (program_ == nullptr || &phrase < program_) program_ = &phrase;
  if (!captures.Find("major")) return;
  versions_of_programs_.emplace(phrase.program,
                                Format("{}.{}", captures["major"], captures["minor"]));
  const int newest = NewestCudaOf(phrase.program, captures["major"], captures["minor"]);
  if (newest != 0) clues_.built_for_at_most.insert(newest);
}

void ClueFinder::TakeVersion(const VersionPhrase& phrase, const Captures& captures) {
  int64_t major = captures.Find("major").value_or(10);
  int64_t minor = captures["minor"];
  if (phrase.of == VersionOf::kBuildAsOneNumber) {
    minor = major % 10;
    major /= 10;
  }
  if (major < 8 || major > 99 || minor < 0 || minor > 99) return;
  const int cuda = static_cast<int>(major * 100 + minor);
  switch (phrase.of) {
    case VersionOf::kBuild:
    case VersionOf::kBuildAsOneNumber:
      return AddFew(clues_.built_for, cuda);
    case VersionOf::kToolkit:
      return AddFew(clues_.toolkits, cuda);
    case VersionOf::kDriver:
      return AddFew(clues_.driver_runs, cuda);
    case VersionOf::kCublas:
      // The last of its patches, so that no rule finds it too old for want of that number.
      return AddFew(clues_.cublas_versions, CublasVersion(cuda / 100, cuda % 100, 99));
  }
}

void ClueFinder::TakeGpu(const GpuPhrase& phrase, const Captures& captures) {
  if (phrase.capability != 0)
    return AddFew(clues_.gpus, std::pair{std::string(phrase.name), phrase.capability});
  if (const std::optional<int64_t> model = captures.Find("model")) {
    const int capability = CapabilityOfGeForce(*model);
    if (capability == 0) return;
    const bool is_ti = MatchStart("Ti$", captures.rest).has_value();
    const std::string_view brand = phrase.name != "GeForce" ? phrase.name
                                   : *model >= 2000         ? "RTX"
                                                            : "GTX";
    AddFew(clues_.gpus,
           std::pair{Format("{} {}{}", brand, *model, is_ti ? " Ti" : ""), capability});
    return;
  }
  const int64_t major = captures.Find("major").value_or(captures["sm"] / 10);
  const int64_t minor = captures.Find("minor").value_or(captures["sm"] % 10);
  if (major < 2 || major > 20 || minor < 0 || minor > 9) return;
  const int capability = static_cast<int>(major * 10 + minor);
  AddFew(clues_.gpus, std::pair{Format("sm_{}", capability), capability});
}

// As in "Verdict  library_bug (certain)".
void ClueFinder::TakeVerdict(const Passage& passage) {
  if (clues_.quoted_verdict) return;
  for (int cause = pb::Cause_MIN; cause <= pb::Cause_MAX; ++cause) {
    for (const auto confidence :
         {pb::CONFIDENCE_POSSIBLE, pb::CONFIDENCE_LIKELY, pb::CONFIDENCE_CERTAIN}) {
      if (!pb::Cause_IsValid(cause)) continue;
      const std::string words =
          Format("{} ({})", CauseName(static_cast<pb::Cause>(cause)), ConfidenceName(confidence));
      if (MatchStart(words, passage) || MatchStart(":" + words, passage))
        clues_.quoted_verdict = {static_cast<pb::Cause>(cause), confidence};
    }
  }
}

// The passage begins with the line's level.
void ClueFinder::TakeLoggedLine(Passage passage) {
  const bool is_error = passage.Take("Error][");
  if (!is_error && !passage.Take("Info][")) return;
  const std::optional<std::string_view> function = passage.TakeUntil("]");
  if (!function || function->size() > kReach || !clues_.logged_reason.empty()) return;
  const std::string line = WithoutAddresses(passage.FirstLine(kLongestReason));
  const std::string lowered = LowerCase(line);
  const auto says = [&](const char* words) { return Contains(lowered, words); };
  if (!is_error && !says("unsupported") && !says("not supported") && !says(" must ")) return;
  if (!clues_.failure) clues_.failure = {.order = order_};
  if (clues_.failure->function.empty()) clues_.failure->function = *function;
  clues_.logged_reason = line;
}

Clues ClueFinder::Finish() {
  scanner_.Finish();
  if (program_ != nullptr) {
    clues_.program = program_->program;
    clues_.program_version = versions_of_programs_[program_->program];
  }
  // A capability says no more than the name of a GPU that has it.
  const std::map<std::string, int> all = clues_.gpus;
  std::erase_if(clues_.gpus, [&](const auto& gpu) {
    return gpu.first.starts_with("sm_") && std::ranges::any_of(all, [&](const auto& other) {
             return other.first != gpu.first && other.second == gpu.second;
           });
  });
  return std::move(clues_);
}

}  // namespace gemmrepro
