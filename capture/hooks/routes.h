// A route is one way from a program to one copy of cuBLAS. Each has its own set of hooks, so a hook
// always knows which copy its caller meant, also with two majors in one process.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/cuda/cublas.h"

// The symbol versions that the hooks are exported under, in the order of their routes. The loader
// binds an unversioned reference to the first. X(route, libcublas's version, libcublasLt's)
#define GEMMREPRO_VERSIONED_ROUTES(X)              \
  X(0, "GEMMREPRO_ANY", "GEMMREPRO_ANY")           \
  X(1, "libcublas.so.10.0", "libcublasLt.so.10.0") \
  X(2, "libcublas.so.10", "libcublasLt.so.10")     \
  X(3, "libcublas.so.11", "libcublasLt.so.11")     \
  X(4, "libcublas.so.12", "libcublasLt.so.12")     \
  X(5, "libcublas.so.13", "libcublasLt.so.13")

namespace gemmrepro {

inline constexpr int kVersionedRoutes = 6;
// The others are handed out through dlsym and the C API, one for each library.
#define GEMMREPRO_LOOKUP_ROUTES 8  // NOLINT(*-macro-to-enum): the assembler needs it too.
inline constexpr int kRoutes = kVersionedRoutes + GEMMREPRO_LOOKUP_ROUTES;

struct Binding {
  Cublas cublas;
  // Where a hook forwards to: cuBLAS, or another preloaded library that wraps it.
  Table<Entry, void*, kEntries.size()> next{};
  std::function<void*(const char*)> find_next;  // The same, for any function by its name.
};

// Null where no cuBLAS is loaded for the route.
const Binding* BindingOf(int route, Entry entry, uint64_t caller) noexcept;
// The route to the library that `key` stands for, made on first use. Nothing once all are taken.
// It keeps a copy of `lookup`.
std::optional<int> RouteFor(const void* key, const std::function<void*(const char*)>& lookup);
void* HookOf(int route, Entry entry);

// The C library's dlsym, which this library's own hides.
void* RealDlsym(void* handle, const char* name);
// Whether the program's calls to dlsym come to this library. They do not if it was opened late.
bool IsAheadOfCLibrary();
// From now on each call of dlsym looks for libraries that link the driver.
void StartHookingDriverImports();
// A handle to the loaded library that holds `address`, kept for good; null for the program itself.
void* LibraryAt(const void* address);
// Whether it lies in a cuBLAS of a major that the hooks are written for.
bool InKnownCublas(const void* address);
constexpr bool IsKnownMajor(int major) { return major >= 10 && major <= 13; }

}  // namespace gemmrepro
