#include "replay/cli/missing_cublas.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>

#include "core/system/modules.h"
#include "replay/lab/libraries.h"
#include "replay/lab/pool.h"

namespace gemmrepro {
namespace {

// The loader ends such a program before any hook is in place, so it is asked again.
std::string LinkedButMissing(const std::string& program) {
  const std::string command = Format("ldd {} 2>/dev/null", PathWord(program));
  // NOLINTNEXTLINE(cert-env33-c): the one word is quoted.
  const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "re"), pclose);
  for (std::array<char, 512> line{};
       listing && std::fgets(line.data(), line.size(), listing.get()) != nullptr;) {
    const std::string_view text = Trim(line.data());
    const std::string_view name = text.substr(0, text.find(' '));
    if (IsCublasName(name) && text.ends_with("not found")) return std::string(name);
  }
  return "";
}

// Of several names that were tried in vain, the newest major.
std::string WantedButMissing(const Recording& recording) {
  std::map<std::string, int64_t> open;
  for (const auto& [name, count] : recording.Noted("wanted")) open[name] += count;
  for (const auto& [name, count] : recording.Noted("found")) open[name] -= count;
  for (const std::filesystem::path loaded : recording.Modules()) open.erase(loaded.filename());
  std::erase_if(open, [](const auto& entry) { return entry.second <= 0; });
  return open.empty() ? "" : open.rbegin()->first;
}

}  // namespace

std::optional<StackProblem> CheckForMissingCublas(const Recording& recording,
                                                  const std::string& program, int wait_status) {
  constexpr int kLoaderFailed = 127;
  const int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
  const bool gave_up = code != 0 || (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGABRT);
  const bool made_calls = recording.result().account[Counter::kProcesses] > 0;
  if (!gave_up && made_calls) return std::nullopt;
  stack::LibraryMissing what{.name = WantedButMissing(recording)};
  // A process that aborts just after its attempt has not said how that went.
  bool is_confirmed = recording.Noted("absent").contains(what.name);
  const auto is_cublas = [](const std::filesystem::path& file) {
    return IsCublasName(file.filename().native());
  };
  const bool had_another = made_calls || !recording.Noted("found").empty() ||
                           std::ranges::any_of(recording.Modules(), is_cublas);
  what.may_be_optional = !gave_up || had_another;
  pb::Confidence confidence =
      is_confirmed && !what.may_be_optional ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE;
  if (what.name.empty() && code == kLoaderFailed && !program.empty()) {
    what.name = LinkedButMissing(program);
    confidence = pb::CONFIDENCE_CERTAIN;
    is_confirmed = true;
  }
  if (what.name.empty()) return std::nullopt;

  for (const std::filesystem::path file : FindCublas("")) {
    const std::filesystem::path wanted = file.parent_path() / what.name;
    if (what.folder_with_it.empty() && file.has_parent_path() && std::filesystem::exists(wanted))
      what.folder_with_it = file.parent_path();
  }
  what.installed_version = Pool({}).Hello().cublas_version();
  const bool could_have_loaded = !what.folder_with_it.empty() ||
                                 MajorOfVersion(what.installed_version) == MajorInName(what.name);
  if (!is_confirmed && could_have_loaded) return std::nullopt;
  return StackProblem{pb::CAUSE_LIBRARY_MISSING, confidence, std::move(what)};
}

}  // namespace gemmrepro
