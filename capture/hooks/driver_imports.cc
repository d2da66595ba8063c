#include "capture/hooks/driver_imports.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/hooks/driver_hooks.h"
#include "capture/hooks/import_table.h"
#include "capture/hooks/routes.h"
#include "capture/probes/driver_news.h"

namespace gemmrepro {
namespace {

constexpr std::string_view kDriverName = "libcuda.so";

// The libraries that matter here. dlsym may be called by an allocator, so to find them allocates
// nothing.
struct Libraries {
  struct Library {
    dl_phdr_info info;
    FixedText<512> path;
  };

  std::array<Library, 4> found;
  size_t count = 0;
};

// Whoever holds `is_busy` owns the rest.
std::atomic<bool> is_busy = false;
std::atomic<uint64_t> loads_seen = 0;
uint64_t unloads_seen = 0;
std::array<const void*, 1024> done;  // By their table of segments.
size_t done_count = 0;

bool IsDriver(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with(kDriverName);
}

// The driver prints the message of a device-side assert with this, in pieces.
int PrintForDriver(FILE* file, const char* format, va_list arguments) {
  if (Engine* engine = Engine::IfStarted(); engine != nullptr && file == stderr) {
    Guarded([&] {
      std::array<char, 2048> text{};
      va_list copy;
      va_copy(copy, arguments);
      std::vsnprintf(text.data(), text.size(), format, copy);  // NOLINT(cert-err33-c)
      va_end(copy);
      engine->NoteDriverOutput(text.data());
    });
  }
  return std::vfprintf(file, format, arguments);
}

uint64_t CountLoads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

int AddIfNew(dl_phdr_info* info, size_t /*size*/, void* list) {
  auto& libraries = *static_cast<Libraries*>(list);
  // Another library may now lie where one was.
  if (std::exchange(unloads_seen, info->dlpi_subs) != info->dlpi_subs) done_count = 0;
  const std::string_view path = info->dlpi_name != nullptr ? info->dlpi_name : "";
  if (done_count == done.size() || (!IsDriver(path) && !ImportTable(*info).Needs(kDriverName)) ||
      std::ranges::count(std::span(done).first(done_count), info->dlpi_phdr) > 0)
    return 0;
  done[done_count++] = info->dlpi_phdr;
  Libraries::Library& library = libraries.found[libraries.count++];
  library.info = *info;
  library.path.Set(path);
  return libraries.count == libraries.found.size() ? 1 : 0;
}

// As the loader would: in the global scope, and then in the library's own. A program that is not
// position-independent has a stand-in for each import, which must not be taken for the function.
void* LookUp(void* library, const char* name) {
  Dl_info info{};
  Elf64_Sym* symbol = nullptr;
  void* global = RealDlsym(RTLD_DEFAULT, name);
  if (global != nullptr &&
      dladdr1(global, &info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr && symbol->st_shndx == SHN_UNDEF)
    global = RealDlsym(RTLD_NEXT, name);
  return global != nullptr ? global : RealDlsym(library, name);
}

bool Hook(const Libraries::Library& library) {
  const char* path = library.path.letters.data();
  // This waits for another thread to finish loading it, and keeps it loaded.
  void* handle = dlopen(*path != '\0' ? path : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  if (handle == nullptr) return false;
  bool has_hooked = false;
  const auto replace = [&](const char* name, void* bound) -> void* {
    if (IsDriver(path))
      return std::string_view(name) == "vfprintf" ? reinterpret_cast<void*>(PrintForDriver)
                                                  : nullptr;
    const std::optional<DriverSymbol> symbol =
        name[0] == 'c' && name[1] == 'u' ? FindDriverSymbol(name) : std::nullopt;
    if (!symbol) return nullptr;
    void* hook = HookOfDriver(*symbol, bound != nullptr ? bound : LookUp(handle, name));
    has_hooked |= hook != bound;
    return hook;
  };
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == library.info.dlpi_addr)
    ImportTable(library.info).Rewrite(replace);
  dlclose(handle);
  return has_hooked;
}

}  // namespace

bool HookDriverImports() {
  const uint64_t loads = CountLoads();
  if (loads == loads_seen.load(std::memory_order_relaxed) || is_busy.exchange(true)) return false;
  const InLibrary in_library;
  bool has_hooked = false;
  Guarded([&] {
    for (Libraries libraries;; libraries.count = 0) {
      dl_iterate_phdr(AddIfNew, &libraries);
      if (libraries.count == 0 || !DriverIsHooked()) return;
      for (size_t i = 0; i < libraries.count; ++i) has_hooked |= Hook(libraries.found[i]);
      dlerror();
    }
  });
  if (has_hooked) ++driver_news.memory_epoch;
  loads_seen = loads;
  is_busy = false;
  return has_hooked;
}

}  // namespace gemmrepro
