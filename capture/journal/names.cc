#include "capture/journal/names.h"

#include <algorithm>
#include <cstring>

#include "core/base/text.h"

namespace gemmrepro {

size_t Names::cells_used() const {
  return std::min<size_t>(cells_used_.load(std::memory_order_acquire), kCells);
}

Names::Header Names::HeaderOf(size_t id) const {
  Header header{};
  std::memcpy(&header, &bytes_[(id - 1) * kCellBytes], sizeof(header));
  return header;
}

NameId Names::Add(NameKind kind, std::string_view text) {
  constexpr size_t kLongestName = 1000;
  const Header header{kind, static_cast<uint16_t>(std::min(text.size(), kLongestName))};
  const size_t first = cells_used();
  const size_t end = first + CellsFor(header.size);
  if (text.empty() || end > kCells) return kNoName;
  std::memcpy(&bytes_[first * kCellBytes], &header, sizeof(header));
  text.copy(&bytes_[first * kCellBytes + sizeof(header)], header.size);
  cells_used_.store(end, std::memory_order_release);
  return first + 1;
}

std::string_view Names::operator[](NameId id) const {
  if (id == kNoName || id > cells_used()) return "";
  const size_t size = HeaderOf(id).size;
  if (id - 1 + CellsFor(size) > cells_used()) return "";
  return {&bytes_[(id - 1) * kCellBytes + sizeof(Header)], size};
}

bool Names::Has(NameKind kind, std::string_view text) const {
  for (size_t id = 1; id <= cells_used(); id += CellsFor(HeaderOf(id).size)) {
    if (HeaderOf(id).kind == kind && (*this)[id] == text) return true;
  }
  return false;
}

std::string SourceLine::Joined() const { return Format("{}/{}/{}", number, file, function); }

SourceLine SourceLine::FromJoined(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '/');
  if (parts.size() < 3) return {};
  return {std::string(parts[1]), static_cast<int>(ParseInteger(parts[0]).value_or(0)),
          std::string(parts[2])};
}

}  // namespace gemmrepro
