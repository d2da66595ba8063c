#include "capture/origins/name_book.h"

#include "core/system/modules.h"

namespace gemmrepro {
namespace {

uint64_t KeyOf(NameKind kind, std::string_view text) {
  return std::hash<std::string_view>()(text) + static_cast<uint64_t>(kind);
}

}  // namespace

[[gnu::cold, gnu::noinline]] NameId NameBook::OfText(std::string_view text) {
  const uint64_t key = KeyOf(NameKind::kText, text);
  const std::lock_guard lock(mutex_);
  if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
  const NameId id = names_.Add(NameKind::kText, text);
  if (id != kNoName) ids_[key] = id;
  return id;
}

NameBook::Kernel NameBook::OfKernel(NameKind kind, std::string_view symbol) {
  const uint64_t key = KeyOf(kind, symbol);
  const std::lock_guard lock(mutex_);
  if (const auto known = ids_.find(key); known != ids_.end()) return {known->second};
  const NameId id = names_.Add(kind, KernelName(std::string(symbol)));
  if (id != kNoName) ids_[key] = id;
  return {id, id != kNoName};
}

}  // namespace gemmrepro
