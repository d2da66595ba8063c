// A CUDA core dump is an ELF file whose sections are tables of what the GPU was running. This file
// follows three steps through them:
//
//  1. A table of threads shows an exception. It links to a table of warps, which links to one entry
//     in a table of blocks, and that entry names a grid: one launch of a kernel.
//  2. The grid's entry in a table of grids holds the kernel's address.
//  3. Each loaded module is a section that holds a whole ELF file of its own. The symbols of one of
//     those give the name at that address.
//
// A short kernel may have ended before its bad store was noticed. Then no thread is left, and a
// table of SMs holds the exception, with the address of the instruction.
#include "replay/dump/culprit.h"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/call/constants.h"
#include "core/system/modules.h"

namespace gemmrepro {
namespace {

// These facts are from NVIDIA's cudacoredump.h and cudadebugger.h, which come with cuda-gdb and not
// with the compiler. A newer driver adds fields only at the end of an entry, so the offsets hold.
constexpr std::string_view kThreadTablePrefix = ".cudbg.lntbl";
constexpr std::string_view kSmTablePrefix = ".cudbg.smtbl";
constexpr std::string_view kGridTablePrefix = ".cudbg.gridtbl";
constexpr std::string_view kModuleImagePrefix = ".cudbg.relfimg";
constexpr size_t kExceptionInThread = 32;    // CudbgThreadTableEntry::exception
constexpr size_t kExceptionInSm = 8;         // CudbgSmTableEntry::exception, since driver 555
constexpr size_t kHasAddressInSm = 12;       // CudbgSmTableEntry::errorPCValid
constexpr size_t kAddressInSm = 16;          // CudbgSmTableEntry::errorPC
constexpr size_t kGridIdInBlock = 0;         // CudbgCTATableEntry::gridId64
constexpr size_t kGridIdInGrid = 0;          // CudbgGridTableEntry::gridId64
constexpr size_t kFunctionEntryInGrid = 24;  // CudbgGridTableEntry::functionEntry

// The values of CUDBGException_t that this file tells apart. A lane is one thread of a warp.
enum class GpuException : uint32_t {
  kNone = 0,
  kLaneIllegalAddress = 1,
  kWarpIllegalInstruction = 4,
  kWarpOutOfRangeAddress = 5,
  kWarpMisalignedAddress = 6,
  kWarpInvalidAddressSpace = 7,
  kDeviceIllegalAddress = 10,
  kLaneMisalignedAddress = 11,
  kWarpAssert = 12,
  kWarpIllegalAddress = 14,
};

// One section of an ELF file. It is empty where the file has no such section, or a damaged one.
struct ElfSection {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};

  std::span<char> Bytes() const {
    const Elf_Data* data = elf_rawdata(handle, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<char*>(data->d_buf), data->d_size};
  }

  // For a table.
  size_t EntryCount() const {
    return header.sh_entsize == 0 ? 0 : Bytes().size() / header.sh_entsize;
  }

  // A field of a table's entry, or zero where the table or its entries are too short to hold it.
  template <class Field>
  Field FieldOf(size_t entry, size_t offset) const {
    Field field{};
    if (entry < EntryCount() && offset + sizeof(Field) <= header.sh_entsize)
      std::memcpy(&field, &Bytes()[entry * header.sh_entsize + offset], sizeof(Field));
    return field;
  }

  // For a table of strings. Unlike elf_strptr, this does not ask that its type be SHT_STRTAB.
  std::string_view StringAt(size_t offset) const {
    const std::span<char> bytes = Bytes();
    if (offset >= bytes.size()) return "";
    return {&bytes[offset], strnlen(&bytes[offset], bytes.size() - offset)};
  }
};

// An ELF file in memory, which must outlive it. Bytes of any other kind give one with no sections.
class ElfImage {
 public:
  explicit ElfImage(std::span<char> bytes) {
    // libelf insists on this byte, and NVIDIA's description of the format does not promise it.
    if (bytes.size() > EI_VERSION) bytes[EI_VERSION] = EV_CURRENT;
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(bytes.data(), bytes.size()));
  }

  bool IsCoreDump() const {
    GElf_Ehdr header;
    return gelf_getehdr(elf_.get(), &header) != nullptr && header.e_type == ET_CORE;
  }

  ElfSection SectionAt(size_t index) const {
    ElfSection section{elf_getscn(elf_.get(), index)};
    return gelf_getshdr(section.handle, &section.header) != nullptr ? section : ElfSection();
  }

  // A busy GPU has more sections than the file's header can count, so libelf is asked.
  std::vector<ElfSection> Sections() const {
    std::vector<ElfSection> sections;
    size_t count = 0;
    if (elf_getshdrnum(elf_.get(), &count) != 0) return {};
    for (size_t index = 0; index < count; ++index) sections.push_back(SectionAt(index));
    return sections;
  }

  std::vector<ElfSection> SectionsNamed(std::string_view prefix) const {
    size_t index_of_names = 0;
    if (elf_getshdrstrndx(elf_.get(), &index_of_names) != 0) return {};
    const ElfSection names = SectionAt(index_of_names);
    std::vector<ElfSection> sections = Sections();
    std::erase_if(sections, [&](const ElfSection& section) {
      return !names.StringAt(section.header.sh_name).starts_with(prefix);
    });
    return sections;
  }

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

struct GpuFault {
  GpuException exception = GpuException::kNone;
  std::optional<uint64_t> grid_id;
  std::optional<uint64_t> instruction;
};

std::optional<uint64_t> GridIdOf(const ElfImage& dump, const ElfSection& threads) {
  const ElfSection warps = dump.SectionAt(threads.header.sh_link);
  const ElfSection blocks = dump.SectionAt(warps.header.sh_link);
  if (warps.handle == nullptr || blocks.handle == nullptr) return std::nullopt;
  return blocks.FieldOf<uint64_t>(warps.header.sh_info, kGridIdInBlock);
}

// The fault of the first warp that has one. Where its threads differ, the highest code is taken.
GpuFault FirstGpuFault(const ElfImage& dump) {
  for (const ElfSection& threads : dump.SectionsNamed(kThreadTablePrefix)) {
    uint32_t code = 0;
    for (size_t thread = 0; thread < threads.EntryCount(); ++thread)
      code = std::max(code, threads.FieldOf<uint32_t>(thread, kExceptionInThread));
    const GpuException exception{code};
    if (exception != GpuException::kNone) return {exception, GridIdOf(dump, threads), {}};
  }
  for (const ElfSection& sms : dump.SectionsNamed(kSmTablePrefix)) {
    for (size_t sm = 0; sm < sms.EntryCount(); ++sm) {
      GpuFault fault{.exception = sms.FieldOf<GpuException>(sm, kExceptionInSm)};
      if (sms.FieldOf<uint32_t>(sm, kHasAddressInSm) != 0)
        fault.instruction = sms.FieldOf<uint64_t>(sm, kAddressInSm);
      if (fault.exception != GpuException::kNone) return fault;
    }
  }
  return {};
}

std::optional<std::string> FunctionInModule(const ElfImage& image, uint64_t address) {
  for (const ElfSection& table : image.Sections()) {
    if (table.header.sh_type != SHT_SYMTAB) continue;
    const ElfSection names = image.SectionAt(table.header.sh_link);
    if (names.handle == nullptr) continue;
    Elf_Data* symbols = elf_getdata(table.handle, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const bool holds_address = address - symbol.st_value < std::max<uint64_t>(symbol.st_size, 1);
      if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && holds_address)
        return std::string(names.StringAt(symbol.st_name));
    }
  }
  return std::nullopt;
}

// The mangled name, or "" where no module has a function there.
std::string FunctionAt(const std::vector<ElfSection>& modules, uint64_t address) {
  for (const ElfSection& section : modules) {
    if (auto name = FunctionInModule(ElfImage(section.Bytes()), address)) return std::move(*name);
  }
  return "";
}

// The error that the program would have seen, had the dump not ended it.
int CudaErrorOf(GpuException exception) {
  switch (exception) {
    case GpuException::kLaneIllegalAddress:
    case GpuException::kWarpOutOfRangeAddress:
    case GpuException::kWarpInvalidAddressSpace:
    case GpuException::kDeviceIllegalAddress:
    case GpuException::kWarpIllegalAddress:
      return cuda_error::kIllegalAddress;
    case GpuException::kWarpMisalignedAddress:
    case GpuException::kLaneMisalignedAddress:
      return cuda_error::kMisalignedAddress;
    case GpuException::kWarpIllegalInstruction:
      return cuda_error::kIllegalInstruction;
    case GpuException::kWarpAssert:
      return cuda_error::kAssert;
    default:
      return cuda_error::kLaunchFailed;
  }
}

// An address in the kernel that faulted. Where nothing shows an exception, a kernel is taken only
// if no other was running.
std::optional<uint64_t> AddressOfCulprit(const ElfImage& dump, const GpuFault& fault) {
  if (fault.exception != GpuException::kNone && !fault.grid_id) return fault.instruction;
  std::vector<uint64_t> kernels;
  for (const ElfSection& grids : dump.SectionsNamed(kGridTablePrefix)) {
    for (size_t grid = 0; grid < grids.EntryCount(); ++grid) {
      if (!fault.grid_id || *fault.grid_id == grids.FieldOf<uint64_t>(grid, kGridIdInGrid))
        kernels.push_back(grids.FieldOf<uint64_t>(grid, kFunctionEntryInGrid));
    }
  }
  return kernels.size() == 1 ? std::optional(kernels[0]) : std::nullopt;
}

// The driver dumps only at a fault, so even a dump that was cut short tells of one.
std::optional<Culprit> ReadCoreDump(std::string bytes) {
  const ElfImage dump(bytes);
  if (!dump.IsCoreDump()) return std::nullopt;
  const GpuFault fault = FirstGpuFault(dump);
  Culprit culprit{.cuda_error = CudaErrorOf(fault.exception)};
  if (const std::optional<uint64_t> address = AddressOfCulprit(dump, fault))
    culprit.kernel = KernelName(FunctionAt(dump.SectionsNamed(kModuleImagePrefix), *address));
  return culprit;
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
