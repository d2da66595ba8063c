// Only a GPU's driver writes real core dumps, so these tests build files of the same layout.
#include "replay/dump/culprit.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <random>

#include "core/base/file.h"
#include "core/call/constants.h"

namespace gemmrepro {
namespace {

template <class Plain>
std::string RawBytes(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Writes an ELF file with NVIDIA's marks in its header, and with nothing aligned.
class CudaElfWriter {
 public:
  // Returns the section's index.
  uint32_t Add(const std::string& name, const std::string& bytes, Elf64_Shdr header = {}) {
    header.sh_name = names_.size();
    if (header.sh_type == SHT_NULL) header.sh_type = SHT_LOUSER + 1;
    header.sh_offset = sizeof(Elf64_Ehdr) + body_.size();
    header.sh_size = bytes.size();
    names_ += name + '\0';
    body_ += bytes + '\0';
    headers_.push_back(header);
    return headers_.size() - 1;
  }

  std::string Finish(uint16_t type) {
    constexpr unsigned char kCudaAbi = 0x33, kCudaAbiVersion = 7;
    constexpr uint32_t kToolkitVersion = 124;
    const uint32_t names = Add("", names_ + '\0');
    const bool extended = headers_.size() >= SHN_LORESERVE;
    if (extended) headers_[0] = {.sh_size = headers_.size(), .sh_link = names};
    std::string file =
        RawBytes(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                        EV_CURRENT, kCudaAbi, kCudaAbiVersion},
                            .e_type = type,
                            .e_machine = EM_CUDA,
                            .e_version = kToolkitVersion,
                            .e_shoff = sizeof(Elf64_Ehdr) + body_.size(),
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = static_cast<uint16_t>(extended ? 0 : headers_.size()),
                            .e_shstrndx = static_cast<uint16_t>(extended ? SHN_XINDEX : names)});
    file += body_;
    for (const Elf64_Shdr& header : headers_) file += RawBytes(header);
    return file;
  }

 private:
  std::string names_{'\0'};
  std::string body_;
  std::vector<Elf64_Shdr> headers_{Elf64_Shdr{}};
};

// A module with one kernel, and before it a symbol of another type at the same address.
std::string ModuleWithKernel(const std::string& kernel, uint64_t address) {
  CudaElfWriter image;
  const uint32_t names = image.Add(".strtab", '\0' + kernel + '\0', {.sh_type = SHT_STRTAB});
  image.Add(".symtab",
            RawBytes(Elf64_Sym{.st_info = STT_SECTION, .st_value = address}) +
                RawBytes(Elf64_Sym{
                    .st_name = 1, .st_info = STT_FUNC, .st_value = address, .st_size = 0x200}),
            {.sh_type = SHT_SYMTAB, .sh_link = names, .sh_entsize = sizeof(Elf64_Sym)});
  return image.Finish(ET_EXEC);
}

// A GPU that runs the kernel `bystander` and then one more, in which a thread has the exception.
struct FakeDump {
  uint32_t exception = 14;
  std::string kernel = "_Z6guiltyPf";
  size_t other_sections = 0;
  bool has_ended = false;            // The kernel is gone, and only its SM knows of the fault.
  std::optional<int> instruction{};  // Where in the kernel, if the SM knows that too.

  std::string Bytes() const {
    struct Grid {
      uint64_t id, context, function, function_entry, more;
    };
    struct Block {
      uint64_t grid_id, more;
    };
    struct Thread {
      uint32_t position[8], exception, more;
    };
    struct Sm {
      uint32_t id, padding, exception, has_address;
      uint64_t address;
    };
    constexpr Grid kBystander{.id = 7, .function_entry = 0x7f0000001000};
    constexpr Grid kGuilty{.id = 9, .function_entry = 0x7f0000002000};

    CudaElfWriter dump;
    for (size_t i = 0; i < other_sections; ++i) dump.Add(".cudbg.regs", "");
    dump.Add(".cudbg.relfimg.dev0.ctx0", "not an ELF file");
    dump.Add(".cudbg.relfimg.dev0.ctx0", ModuleWithKernel("bystander", kBystander.function_entry));
    dump.Add(".cudbg.relfimg.dev0.ctx0", ModuleWithKernel(kernel, kGuilty.function_entry));
    if (has_ended) {
      const Sm sm{1, 0, exception, instruction.has_value(),
                  kGuilty.function_entry + instruction.value_or(0)};
      dump.Add(".cudbg.smtbl.dev0", RawBytes(Sm{}) + RawBytes(sm), {.sh_entsize = sizeof(Sm)});
      dump.Add(".cudbg.gridtbl.dev0", RawBytes(kBystander), {.sh_entsize = sizeof(Grid)});
      return dump.Finish(ET_CORE);
    }
    dump.Add(".cudbg.gridtbl.dev0", RawBytes(kBystander) + RawBytes(kGuilty),
             {.sh_entsize = sizeof(Grid)});
    const uint32_t blocks = dump.Add(".cudbg.ctatbl.dev0.sm0",
                                     RawBytes(Block{kBystander.id}) + RawBytes(Block{kGuilty.id}),
                                     {.sh_entsize = sizeof(Block)});
    for (const uint32_t block : {0, 1}) {
      const uint32_t warps = dump.Add(".cudbg.wptbl", "", {.sh_link = blocks, .sh_info = block});
      const Thread last{.exception = block == 1 ? exception : 0};
      dump.Add(".cudbg.lntbl", RawBytes(Thread{}) + RawBytes(last),
               {.sh_link = warps, .sh_entsize = sizeof(Thread)});
    }
    return dump.Finish(ET_CORE);
  }
};

// Leaves the bytes where the driver would for process 4242.
std::vector<Culprit> CulpritsOfDump(std::string_view bytes) {
  const DumpFolder folder;
  for (const auto& [name, value] : folder.Variables()) {
    if (name == "CUDA_COREDUMP_FILE")
      WriteWholeFile(std::filesystem::path(value).replace_filename("4242"), bytes);
  }
  return folder.Culprits();
}

TEST(CoreDump, NamesTheKernelWhoseThreadFaulted) {
  const Culprit culprit = CulpritsOfDump(FakeDump().Bytes()).at(0);
  EXPECT_EQ(culprit.kernel, "guilty(float*)");
  EXPECT_EQ(culprit.pid, 4242);
}

TEST(CoreDump, TurnsExceptionsIntoCudaErrors) {
  using namespace cuda_error;
  const std::map<uint32_t, int> errors = {
      {1, kIllegalAddress},    {4, kIllegalInstruction},   {5, kIllegalAddress},
      {6, kMisalignedAddress}, {7, kIllegalAddress},       {8, kLaunchFailed},
      {10, kIllegalAddress},   {11, kMisalignedAddress},   {12, kAssert},
      {14, kIllegalAddress},   {UINT32_MAX, kLaunchFailed}};
  for (const auto& [exception, error] : errors)
    EXPECT_EQ(CulpritsOfDump(FakeDump{exception}.Bytes()).at(0).cuda_error, error) << exception;
}

TEST(CoreDump, NamesNoneOfSeveralKernelsWhereNoThreadHasAnException) {
  const Culprit culprit = CulpritsOfDump(FakeDump{.exception = 0}.Bytes()).at(0);
  EXPECT_EQ(culprit.kernel, "");
  EXPECT_EQ(culprit.cuda_error, cuda_error::kLaunchFailed);
}

TEST(CoreDump, NamesAKernelThatHasEndedByItsInstruction) {
  const Culprit culprit =
      CulpritsOfDump(FakeDump{.has_ended = true, .instruction = 0x1f0}.Bytes()).at(0);
  EXPECT_EQ(culprit.kernel, "guilty(float*)");
  EXPECT_EQ(culprit.cuda_error, cuda_error::kIllegalAddress);
}

TEST(CoreDump, BlamesNoBystanderForAKernelThatHasEnded) {
  for (const std::optional<int> instruction : {std::optional<int>(), std::optional(0x200)}) {
    const Culprit culprit =
        CulpritsOfDump(FakeDump{.has_ended = true, .instruction = instruction}.Bytes()).at(0);
    EXPECT_EQ(culprit.kernel, "");
    EXPECT_EQ(culprit.cuda_error, cuda_error::kIllegalAddress);
  }
}

TEST(CoreDump, TellsOfAFaultThoughItWasCutShort) {
  const std::string dump = FakeDump().Bytes();
  const Culprit culprit = CulpritsOfDump(dump.substr(0, dump.size() / 2)).at(0);
  EXPECT_EQ(culprit.kernel, "");
  EXPECT_EQ(culprit.cuda_error, cuda_error::kLaunchFailed);
}

TEST(CoreDump, ReadsMoreSectionsThanTheHeaderCanCount) {
  EXPECT_EQ(CulpritsOfDump(FakeDump{.other_sections = 70'000}.Bytes()).at(0).kernel,
            "guilty(float*)");
}

TEST(CoreDump, ReadsTablesAtAnyAlignment) {
  for (size_t other_sections = 0; other_sections < 8; ++other_sections) {
    EXPECT_EQ(CulpritsOfDump(FakeDump{.other_sections = other_sections}.Bytes()).at(0).kernel,
              "guilty(float*)");
  }
}

TEST(CoreDump, IgnoresTheElfVersion) {
  std::string dump = FakeDump().Bytes();
  dump[EI_VERSION] = EV_NONE;
  EXPECT_EQ(CulpritsOfDump(dump).size(), 1);
}

TEST(CoreDump, ShortensAndEscapesTheName) {
  EXPECT_EQ(CulpritsOfDump(FakeDump{.kernel = '\x1b' + std::string(400, 'k')}.Bytes()).at(0).kernel,
            "\\x1b" + std::string(299, 'k') + "...");
}

TEST(CoreDump, FindsNothingInOtherFiles) {
  for (const std::string& bytes :
       {std::string(), std::string("text"), std::string(ELFMAG), ModuleWithKernel("k", 0)})
    EXPECT_TRUE(CulpritsOfDump(bytes).empty());
}

TEST(CoreDump, SurvivesDamage) {
  std::mt19937 random;
  for (int round = 0; round < 500; ++round) {
    std::string dump = FakeDump().Bytes();
    for (int i = 0; i < 8; ++i) dump[random() % dump.size()] = static_cast<char>(random());
    EXPECT_NO_THROW(CulpritsOfDump(dump));
  }
}

}  // namespace
}  // namespace gemmrepro
