#include "gemmrepro/capture.h"

#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/hooks/routes.h"
#include "capture/probes/describer.h"

namespace gemmrepro {
namespace {

template <class Work>
int Checked(const Work& work) noexcept {
  int result = 0;
  Guarded([&] {
    try {
      const InLibrary in_library;
      work();
    } catch (const std::exception& error) {
      result = -1;
      ThisThread().last_error.Set(error.what());
    }
  });
  return result;
}

std::string_view Text(const char* text) { return text != nullptr ? text : ""; }

}  // namespace
}  // namespace gemmrepro

using gemmrepro::Checked;
using gemmrepro::Engine;
using gemmrepro::Error;
using gemmrepro::Text;

const char* gemmrepro_version() { return GEMMREPRO_VERSION; }

const char* gemmrepro_last_error() {
  const char* text = "";
  gemmrepro::Guarded([&] { text = gemmrepro::ThisThread().last_error.letters.data(); });
  return text;
}

int gemmrepro_configure(const char* option, const char* value) {
  return Checked([&] { Engine::Configure(Text(option), Text(value)); });
}

void gemmrepro_push_label(const char* label) {
  Checked([&] {
    Engine::Labels().emplace_back(Text(label));
    Engine::LabelsChanged();
  });
}

void gemmrepro_pop_label() {
  Checked([] {
    if (!Engine::Labels().empty()) Engine::Labels().pop_back();
    Engine::LabelsChanged();
  });
}

void gemmrepro_set_module(const char* name) {
  Checked([&] { gemmrepro::ThisThread().module = Text(name); });
}

void gemmrepro_set_step(long long step) { gemmrepro::OriginBoard::SetStep(step); }

int gemmrepro_save(int calls, char* path, size_t path_size) {
  return Checked([&] {
    Engine* engine = Engine::IfStarted();
    if (engine == nullptr) throw Error("no cuBLAS call has been made yet");
    const std::optional<std::string> written = engine->SaveLast(calls);
    if (!written) throw Error("these calls are saved already, or the run is at its cap");
    if (path != nullptr && path_size > 0) path[written->copy(path, path_size - 1)] = '\0';
  });
}

long long gemmrepro_check() {
  int64_t calls = 0;
  const int result = Checked([&] {
    if (Engine* engine = Engine::IfStarted()) calls = engine->Check();
  });
  return result == 0 ? calls : result;
}

void gemmrepro_set_callback(gemmrepro_callback callback, void* context) {
  Checked([&] {
    if (callback == nullptr) return gemmrepro::Reporter::SetCallback(nullptr);
    gemmrepro::Reporter::SetCallback(
        [callback, context](const std::string& path) { callback(path.c_str(), context); });
  });
}

void* gemmrepro_intercept(const char* symbol, gemmrepro_lookup lookup) {
  void* hook = nullptr;
  Checked([&] {
    const std::optional<gemmrepro::Entry> entry = gemmrepro::FindEntry(Text(symbol));
    if (!entry || lookup == nullptr || lookup(symbol) == nullptr)
      throw Error("{} is not a function that gemmrepro watches and the lookup finds", Text(symbol));
    const std::optional<int> route =
        gemmrepro::RouteFor(reinterpret_cast<const void*>(lookup), lookup);
    if (!route) throw Error("too many copies of cuBLAS are in use");
    gemmrepro::Describer::NoteUnseenSetters();
    hook = gemmrepro::HookOf(*route, *entry);
  });
  return hook;
}
