#include "core/system/modules.h"

#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <memory>
#include <span>

#include "core/base/arithmetic.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace gemmrepro {
namespace {

bool HoldsNotes(const Elf64_Phdr& segment) {
  return segment.p_type == PT_NOTE && segment.p_align <= 4;
}

std::string BuildIdIn(std::string_view notes) {
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t start = sizeof(note) + RoundUp(note.n_namesz, 4);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4) {
      std::string hex;
      for (const char byte : notes.substr(start, note.n_descsz))
        hex += Format("{:02x}", static_cast<uint8_t>(byte));
      return hex;
    }
    notes.remove_prefix(std::min<size_t>(notes.size(), start + RoundUp(note.n_descsz, 4)));
  }
  return "";
}

std::string BuildIdOf(const dl_phdr_info& info) {
  std::string id;
  for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (id.empty() && HoldsNotes(segment))
      id = BuildIdIn(
          {reinterpret_cast<const char*>(info.dlpi_addr + segment.p_vaddr), segment.p_memsz});
  }
  return id;
}

// False where the file ends before it.
template <class Value>
bool ReadValue(const File& file, uint64_t offset, Value& into) {
  return pread(file.descriptor(), &into, sizeof(into), static_cast<off_t>(offset)) == sizeof(into);
}

std::optional<Elf64_Sym> FunctionInTable(const File& file, const Elf64_Shdr& table,
                                         uint64_t address) {
  std::vector<Elf64_Sym> symbols(4096);
  const size_t chunk = symbols.size() * sizeof(Elf64_Sym);
  for (uint64_t done = 0; done < table.sh_size; done += chunk) {
    const ssize_t bytes =
        pread(file.descriptor(), symbols.data(), std::min<size_t>(chunk, table.sh_size - done),
              static_cast<off_t>(table.sh_offset + done));
    if (bytes <= 0) break;
    for (const Elf64_Sym& symbol : std::span(symbols).first(bytes / sizeof(Elf64_Sym))) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && address - symbol.st_value < symbol.st_size)
        return symbol;
    }
  }
  return std::nullopt;
}

}  // namespace

// libelf cannot be linked into the capture library, which needs this and the next.
std::optional<FunctionSymbol> FunctionInFile(const std::string& path, uint64_t address) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  Elf64_Shdr table{};
  Elf64_Shdr names{};
  const auto read_section = [&](size_t index, Elf64_Shdr& into) {
    return index < header.e_shnum && ReadValue(file, header.e_shoff + index * sizeof(into), into);
  };
  if (!ReadValue(file, 0, header)) return std::nullopt;
  for (size_t i = 0; table.sh_type != SHT_SYMTAB; ++i) {
    if (!read_section(i, table)) return std::nullopt;
  }
  const std::optional<Elf64_Sym> symbol = FunctionInTable(file, table, address);
  if (!symbol || !read_section(table.sh_link, names)) return std::nullopt;
  const std::string name =
      file.ReadAt(static_cast<int64_t>(names.sh_offset + symbol->st_name), 4 * kKiB);
  return FunctionSymbol{name.substr(0, name.find('\0')), symbol->st_value};
}

std::string BuildIdOfFile(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  Elf64_Phdr segment{};
  std::string id;
  if (!ReadValue(file, 0, header)) return id;
  for (int i = 0; id.empty() && i < header.e_phnum &&
                  ReadValue(file, header.e_phoff + i * sizeof(segment), segment);
       ++i) {
    if (HoldsNotes(segment) && segment.p_filesz <= kMiB)
      id = BuildIdIn(file.ReadAt(static_cast<int64_t>(segment.p_offset),
                                 static_cast<int64_t>(segment.p_filesz)));
  }
  return id;
}

std::vector<Module> LoadedModules() {
  std::vector<Module> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* list) {
        Module module{info->dlpi_name != nullptr ? info->dlpi_name : "", ""};
        if (IsCublasName(module.name())) module.build_id = BuildIdOf(*info);
        static_cast<std::vector<Module>*>(list)->push_back(std::move(module));
        return 0;
      },
      &modules);
  std::error_code ignored;
  if (!modules.empty())
    modules.front().path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return modules;
}

std::string Demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

std::string KernelName(const std::string& symbol) {
  constexpr size_t kLongest = 300;
  const std::string name = Demangled(symbol);
  return Printable(name.size() > kLongest ? name.substr(0, kLongest) + "..." : name);
}

bool IsCublasName(std::string_view name) {
  for (const std::string_view stem :
       {"libcublas.so", "libcublas-", "libcublasLt.so", "libcublasLt-"}) {
    if (name.starts_with(stem)) return true;
  }
  return false;
}

int MajorInName(std::string_view name) {
  const size_t at = name.find(".so.");
  if (at == std::string_view::npos || at + 4 == name.size()) return 0;
  return static_cast<int>(ParseInteger(Split(name.substr(at + 4), '.').front()).value_or(0));
}

}  // namespace gemmrepro
