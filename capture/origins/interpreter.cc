#include "capture/origins/interpreter.h"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>

#include "capture/origins/loaded_library.h"
#include "capture/probes/fingerprint.h"
#include "core/base/text.h"

namespace gemmrepro {
namespace {

// From each version's headers, for the usual 64-bit build. CPython keeps them through a version's
// patch releases. docs/extending.md says how to add one.
// clang-format off
constexpr auto kLayouts = std::to_array<PythonLayout>({
  //   thread    frame           code                    str
  { 8, 24, -1,   24, 32, 104, -1,  -1, 1, 104, 40, 120,  48, 72},
  { 9, 24, -1,   24, 32, 104, -1,  -1, 1, 104, 40, 120,  48, 72},
  {10, 24, -1,   24, 32,  96, -1,  -1, 2, 104, 40, 120,  48, 72},
  {11, 56,  8,   48, 32,  56, -1, 184, 0, 112, 72, 136,  48, 72},
  {12, 56,  0,    8,  0,  56, 70, 192, 0, 112, 68, 136,  40, 56},
  {13, 72, -1,    8,  0,  56, 70, 200, 0, 112, 68, 136,  40, 56},
  {14, 72, -1,    8,  0,  56, 74, 208, 0, 112, 68, 136,  40, 56},
});
// clang-format on

// These are the same in all of them.
constexpr int kLengthOfObject = 16;
constexpr int kBytesOfBytes = 32;
constexpr int kStateOfText = 32;
constexpr uint32_t kIsCompact = 0x20;
constexpr uint32_t kIsAscii = 0x40;

size_t LetterBytes(uint32_t state) { return state >> 2 & 7; }

// Of "3.12.3 (main, ...". Null for a prerelease, whose layout may be any.
const PythonLayout* LayoutOf(std::string_view version) {
  const std::vector<std::string_view> parts = Split(version.substr(0, version.find(' ')), '.');
  if (parts.size() != 3 || parts[0] != "3" || !ParseInteger(parts[2])) return nullptr;
  const auto* layout =
      std::ranges::find(kLayouts, ParseInteger(parts[1]).value_or(0), &PythonLayout::minor);
  return layout != kLayouts.end() ? layout : nullptr;
}

// Its first and last 32 bytes. Where it is shorter, the end of its object's header counts too.
void AddEnds(Fingerprint& print, std::string_view bytes) {
  constexpr size_t kEnd = 32;
  const auto add = [&](uintptr_t at) {
    print.Add(DirectReader::At<uint64_t>(at), DirectReader::At<uint64_t>(at + 8));
    print.Add(DirectReader::At<uint64_t>(at + 16), DirectReader::At<uint64_t>(at + 24));
  };
  if (bytes.empty()) return;
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  add(start + bytes.size() - kEnd);
  if (bytes.size() > kEnd) add(start);
}

}  // namespace

void CarefulReader::Copy(uintptr_t address, void* into, size_t bytes) {
  const iovec to{into, bytes};
  const iovec from{reinterpret_cast<void*>(address), bytes};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != static_cast<ssize_t>(bytes))
    std::memset(into, 0, bytes);
}

std::optional<Interpreter> Interpreter::In(void* library) {
  Interpreter python;
  const char* (*version)() = nullptr;
  uintptr_t type_type = 0;
  const bool has_all =
      BindSymbol(library, "Py_GetVersion", version) &&
      BindSymbol(library, "PyCode_Type", python.code_type_) &&
      BindSymbol(library, "PyType_Type", type_type) &&
      BindSymbol(library, "PyCode_Addr2Line", python.line_at_) &&
      BindSymbol(library, "PyGILState_GetThisThreadState", python.own_thread_state_) &&
      (BindSymbol(library, "Py_IsFinalizing", python.is_finalizing_) ||
       BindSymbol(library, "_Py_IsFinalizing", python.is_finalizing_));
  const PythonLayout* layout = has_all ? LayoutOf(version()) : nullptr;
  // A build without the GIL, or one that traces references, starts each object otherwise.
  if (layout == nullptr ||
      DirectReader::At<uintptr_t>(python.code_type_ + kTypeOfObject) != type_type)
    return std::nullopt;
  python.layout_ = *layout;
  return python;
}

const Interpreter* Interpreter::Find() {
  static std::atomic<const Interpreter*> known = nullptr;
  if (const Interpreter* python = known) return python;
  std::optional<Interpreter> found = In(RTLD_DEFAULT);
  if (void* library = found ? nullptr : LoadedLibrary("libpython3")) found = In(library);
  dlerror();
  return found ? known = new Interpreter(*found) : nullptr;
}

std::string_view Interpreter::RawLetters(uintptr_t text) const {
  const auto state = DirectReader::At<uint32_t>(text + kStateOfText);
  if ((state & kIsCompact) == 0) return "";
  const uintptr_t letters =
      text + ((state & kIsAscii) != 0 ? layout_.ascii_letters : layout_.other_letters);
  return {reinterpret_cast<const char*>(letters),
          DirectReader::At<size_t>(text + kLengthOfObject) * LetterBytes(state)};
}

std::string Interpreter::TextOf(uintptr_t text) const {
  const auto state = DirectReader::At<uint32_t>(text + kStateOfText);
  const std::string_view raw = RawLetters(text);
  if ((state & kIsAscii) != 0) return std::string(raw);
  std::u32string letters;
  for (size_t at = 0; at < raw.size(); at += LetterBytes(state)) {
    char32_t letter = 0;
    std::memcpy(&letter, &raw[at], LetterBytes(state));
    // Python keeps a file name's bytes that are no UTF-8 as surrogates.
    const bool is_surrogate = letter >= 0xD800 && letter <= 0xDFFF;
    letters += is_surrogate ? U'\uFFFD' : letter;
  }
  return std::filesystem::path(letters).native();
}

uint64_t Interpreter::Identity(Position position) const {
  const auto field = [&](int offset) {
    return DirectReader::At<uintptr_t>(position.code + offset);
  };
  const uintptr_t table = field(layout_.code_line_table);
  const std::string_view lines(reinterpret_cast<const char*>(table + kBytesOfBytes),
                               DirectReader::At<size_t>(table + kLengthOfObject));
  const uint64_t instruction = layout_.code_instructions >= 0
                                   ? position.instruction
                                   : static_cast<uint32_t>(position.instruction);
  const auto first_line = DirectReader::At<uint32_t>(position.code + layout_.code_first_line);
  Fingerprint print;
  print.Add(position.code, instruction);
  print.Add(first_line, lines.size());
  AddEnds(print, lines);
  AddEnds(print, RawLetters(field(layout_.code_filename)));
  return print.value();
}

bool Interpreter::IsCodeNamed(uintptr_t code, std::string_view name) const {
  if (!IsCode<CarefulReader>(code)) return false;
  const auto text = CarefulReader::At<uintptr_t>(code + layout_.code_filename + sizeof(uintptr_t));
  std::string letters(name.size() + 1, '\0');
  CarefulReader::Copy(text + layout_.ascii_letters, letters.data(), letters.size());
  return letters.starts_with(name) && letters.back() == 0;
}

int Interpreter::LineAt(Position position) const {
  const int64_t offset =
      layout_.code_instructions >= 0
          ? static_cast<int64_t>(position.instruction - position.code) - layout_.code_instructions
          : int64_t{static_cast<int32_t>(position.instruction)} * layout_.index_bytes;
  return line_at_(position.code, static_cast<int>(offset));
}

std::string Interpreter::FileOf(uintptr_t code) const {
  return TextOf(DirectReader::At<uintptr_t>(code + layout_.code_filename));
}

std::string Interpreter::FunctionOf(uintptr_t code) const {
  return TextOf(DirectReader::At<uintptr_t>(code + layout_.code_filename + sizeof(uintptr_t)));
}

}  // namespace gemmrepro
