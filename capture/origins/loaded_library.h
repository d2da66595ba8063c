// Finds functions in what the program has loaded. It loads nothing itself.
#pragma once

#include <dlfcn.h>

#include <bit>
#include <string_view>

#include "core/system/modules.h"

namespace gemmrepro {

// A handle that is kept for good, or null.
inline void* LoadedLibrary(std::string_view start_of_name) {
  for (const Module& module : LoadedModules()) {
    if (module.name().starts_with(start_of_name))
      return dlopen(module.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
  return nullptr;
}

template <class Address>
bool BindSymbol(void* library, const char* symbol, Address& address) {
  void* found = dlsym(library, symbol);
  address = std::bit_cast<Address>(found);
  return found != nullptr;
}

}  // namespace gemmrepro
