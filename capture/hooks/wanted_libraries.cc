#include "capture/hooks/wanted_libraries.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "capture/bundling/run_folder.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "core/system/modules.h"

namespace gemmrepro {
namespace {

std::atomic<bool> any_is_open = false;

// Runs `work` on the names that are still open, oldest first. A thread that finds them in use does
// without, so that no lock can outlive a fork.
void WithOpenNames(const std::function<void(std::vector<std::string>&, const RunFolder&)>& work) {
  static std::mutex mutex;
  static std::vector<std::string>* names = nullptr;
  const InLibrary in_library;
  const Shield shield;
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock.owns_lock()) return;
  Guarded([&] {
    const RunIdentity identity = RunFromEnvironment();
    if (identity.recorder == 0) return;
    if (names == nullptr) names = new std::vector<std::string>;
    work(*names, RunFolder(CurrentOptions().out, identity));
    any_is_open = !names->empty();
  });
}

bool IsLtName(std::string_view name) { return name.starts_with("libcublasLt"); }

bool IsLoaded(std::string_view name, const std::vector<Module>& modules) {
  return std::ranges::any_of(modules, [&](const Module& module) {
    if (!IsCublasName(module.name()) || IsLtName(module.name()) != IsLtName(name)) return false;
    return MajorInName(name) == 0 || IsOneOf(MajorInName(module.name()), 0, MajorInName(name));
  });
}

}  // namespace

void NoteWanted(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (!IsCublasName(name)) return;
  WithOpenNames([&](std::vector<std::string>& names, const RunFolder& run) {
    if (std::ranges::count(names, name) > 0) return;
    run.Note("wanted", name);
    names.emplace_back(name);
  });
}

void NoteLoaderError(std::string_view message) {
  const size_t end = message.find(": cannot open shared object file");
  if (end == std::string_view::npos) return;
  NoteWanted(message.substr(0, end));
  SettleWanted();
}

void SettleWanted() {
  if (!any_is_open) return;
  WithOpenNames([](std::vector<std::string>& names, const RunFolder& run) {
    static std::string& last_absent = *new std::string;
    // A program may try several names in turn. The one that loads answers those before it too.
    const std::vector<Module> modules = LoadedModules();
    auto end = names.end();
    while (end != names.begin() && !IsLoaded(*(end - 1), modules)) --end;
    for (auto name = names.begin(); name != end; ++name) run.Note("found", *name);
    names.erase(names.begin(), end);
    // Once for each, since a program loads hundreds of other libraries.
    if (names.empty() || std::exchange(last_absent, names.back()) == names.back()) return;
    for (const std::string& name : names) run.Note("absent", name);
  });
}

}  // namespace gemmrepro
