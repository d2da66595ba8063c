// Rewrites which function a loaded library calls under an imported name.
#pragma once

#include <link.h>

#include <functional>
#include <span>
#include <string_view>

namespace gemmrepro {

// It reads the library's memory, so that must stay loaded meanwhile.
class ImportTable {
 public:
  explicit ImportTable(const dl_phdr_info& library);

  // It allocates nothing.
  bool Needs(std::string_view start_of_soname) const;

  // `replace` gets each imported function's name and address, which is null where the loader has
  // yet to look it up. It returns the address to use, or null to leave it.
  void Rewrite(const std::function<void*(const char*, void*)>& replace) const;

 private:
  uintptr_t Value(Elf64_Sxword tag) const;
  uintptr_t Address(Elf64_Sxword tag) const;
  bool HasSegment(Elf64_Word type, uintptr_t address) const;
  void Write(void** slot, void* function) const;

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Dyn* dynamic_ = nullptr;
};

}  // namespace gemmrepro
