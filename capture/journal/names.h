// The texts that a journal's entries refer to: kernels, Python lines and modules. Each is stored
// once, so an entry needs only its number.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/arithmetic.h"

namespace gemmrepro {

using NameId = uint16_t;
inline constexpr NameId kNoName = 0;

enum class NameKind : uint8_t { kText, kKernelOfProgram, kKernelOfCublas };

// It only grows. One writer at a time, and any number of readers.
class Names {
 public:
  // kNoName once it is full.
  NameId Add(NameKind kind, std::string_view text);
  // Empty for kNoName, and where the journal is damaged.
  std::string_view operator[](NameId id) const;
  bool Has(NameKind kind, std::string_view text) const;

 private:
  // A name takes whole cells, and its id is the place of the first, counting from 1.
  static constexpr size_t kCellBytes = 16;
  static constexpr size_t kCells = UINT16_MAX;

  struct Header {
    NameKind kind;
    uint16_t size;
  };

  static size_t CellsFor(size_t size) { return DivideUp(sizeof(Header) + size, kCellBytes); }
  size_t cells_used() const;
  Header HeaderOf(size_t id) const;

  std::atomic<uint32_t> cells_used_;
  std::array<char, kCells * kCellBytes> bytes_;
};

// Where in the program something was done. The schema's Place describes the fields.
struct Origin {
  NameId line = kNoName;
  NameId innermost = kNoName;
  NameId function = kNoName;
  NameId node = kNoName;
  NameId forward = kNoName;
  NameId module = kNoName;
  uint32_t steps_begun = 0;  // The step plus one.

  std::array<NameId, 6> names() const { return {line, innermost, function, node, forward, module}; }
  auto operator<=>(const Origin&) const = default;
};

struct SourceLine {
  std::string file;
  int number = 0;
  std::string function;

  // As one text among the Names.
  std::string Joined() const;
  static SourceLine FromJoined(std::string_view text);
};

}  // namespace gemmrepro
