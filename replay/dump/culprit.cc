// A dump is an ELF file. Its tables are those of NVIDIA's cudacoredump.h, whose entries only grow.
#include "replay/dump/culprit.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "core/base/file.h"
#include "core/call/constants.h"
#include "core/system/modules.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

constexpr size_t kFunctionEntryInGrid = 24;
constexpr size_t kExceptionInThread = 32;
constexpr size_t kLongestName = 300;

struct ElfSection {
  std::string_view name;
  std::string_view bytes;
  Elf64_Shdr header;
};

// Zero beyond the end.
template <class T>
T At(std::string_view bytes, size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof(T) <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

std::string_view Slice(std::string_view bytes, size_t offset, size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

std::string_view TextAt(std::string_view table, size_t offset) {
  const std::string_view rest = Slice(table, offset, table.size());
  return rest.substr(0, rest.find('\0'));
}

std::vector<ElfSection> SectionsOf(std::string_view elf) {
  if (!elf.starts_with(ELFMAG)) return {};
  const auto file = At<Elf64_Ehdr>(elf, 0);
  const auto header = [&](size_t index) {
    return At<Elf64_Shdr>(elf, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  // A busy GPU has more sections than the file's header can count.
  const size_t count = std::min(file.e_shnum != 0 ? file.e_shnum : header(0).sh_size,
                                elf.size() / sizeof(Elf64_Shdr));
  const Elf64_Shdr names =
      header(file.e_shstrndx != SHN_XINDEX ? file.e_shstrndx : header(0).sh_link);
  std::vector<ElfSection> sections;
  sections.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const Elf64_Shdr x = header(i);
    sections.push_back({TextAt(Slice(elf, names.sh_offset, names.sh_size), x.sh_name),
                        Slice(elf, x.sh_offset, x.sh_size), x});
  }
  return sections;
}

std::vector<std::string_view> EntriesOf(const ElfSection& table) {
  std::vector<std::string_view> entries;
  const size_t size = table.header.sh_entsize;
  for (size_t at = 0; size > 0 && size <= table.bytes.size() - at; at += size)
    entries.push_back(table.bytes.substr(at, size));
  return entries;
}

std::string FunctionAt(const std::vector<ElfSection>& dump, uint64_t address) {
  for (const ElfSection& image : dump) {
    const std::vector<ElfSection> sections = image.name.starts_with(".cudbg.relfimg")
                                                 ? SectionsOf(image.bytes)
                                                 : std::vector<ElfSection>();
    for (const ElfSection& table : sections) {
      if (table.header.sh_type != SHT_SYMTAB || table.header.sh_link >= sections.size()) continue;
      for (const std::string_view entry : EntriesOf(table)) {
        const auto symbol = At<Elf64_Sym>(entry, 0);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == address)
          return std::string(TextAt(sections[table.header.sh_link].bytes, symbol.st_name));
      }
    }
  }
  return "";
}

int CudaErrorOf(uint32_t exception) {
  switch (exception) {
    case 1:
    case 5:
    case 7:
    case 10:
    case 14:
      return cuda_error::kIllegalAddress;
    case 6:
    case 11:
      return cuda_error::kMisalignedAddress;
    case 4:
      return cuda_error::kIllegalInstruction;
    case 12:
      return cuda_error::kAssert;
    default:
      return cuda_error::kLaunchFailed;
  }
}

// Nothing for anything but a dump that holds a running kernel.
std::optional<Culprit> ReadCoreDump(std::string_view dump) {
  const std::vector<ElfSection> sections = SectionsOf(dump);
  // Several kernels may be running. A thread's table links to its warp's, and that to its block's.
  uint32_t exception = 0;
  std::optional<uint64_t> grid_id;
  for (const ElfSection& threads : sections) {
    if (exception != 0 || !threads.name.starts_with(".cudbg.lntbl")) continue;
    for (const std::string_view thread : EntriesOf(threads))
      exception = std::max(exception, At<uint32_t>(thread, kExceptionInThread));
    if (exception == 0 || threads.header.sh_link >= sections.size()) continue;
    const Elf64_Shdr& warps = sections[threads.header.sh_link].header;
    if (warps.sh_link < sections.size())
      grid_id = At<uint64_t>(sections[warps.sh_link].bytes,
                             warps.sh_info * sections[warps.sh_link].header.sh_entsize);
  }
  for (const ElfSection& grids : sections) {
    for (const std::string_view grid : grids.name.starts_with(".cudbg.gridtbl")
                                           ? EntriesOf(grids)
                                           : std::vector<std::string_view>()) {
      const std::string symbol =
          !grid_id || At<uint64_t>(grid, 0) == *grid_id
              ? FunctionAt(sections, At<uint64_t>(grid, kFunctionEntryInGrid))
              : "";
      if (symbol.empty()) continue;
      const std::string name = Demangled(symbol);
      return Culprit{
          Printable(name.size() > kLongestName ? name.substr(0, kLongestName) + "..." : name),
          CudaErrorOf(exception)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> DumpFolder::Variables() const {
  // skip_abort would keep the program alive, but changes the errors that it sees.
  return {{"CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1"},
          {"CUDA_ENABLE_LIGHTWEIGHT_COREDUMP", "1"},
          {"CUDA_COREDUMP_FILE", folder_.path() + "/%p"},
          {"CUDA_COREDUMP_GENERATION_FLAGS",
           "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,"
           "skip_constbank_memory"}};
}

std::vector<Culprit> DumpFolder::Culprits() const {
  std::vector<Culprit> culprits;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(folder_.path())) {
    const File file = File::Open(entry.path(), O_RDONLY);
    std::optional<Culprit> culprit = ReadCoreDump(file.ReadAt(0, file.Size()));
    if (!culprit) continue;
    culprit->pid = static_cast<int>(ParseInteger(entry.path().filename().native()).value_or(0));
    culprits.push_back(std::move(*culprit));
  }
  return culprits;
}

}  // namespace gemmrepro
