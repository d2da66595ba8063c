#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "capture/journal/names.h"

namespace gemmrepro {

// Gives each text one id among the journal's names. Safe from any thread.
class NameBook {
 public:
  explicit NameBook(Names& names) : names_(names) {}

  struct Kernel {
    NameId id = kNoName;
    bool is_new = false;
  };

  std::string_view operator[](NameId id) const { return names_[id]; }
  NameId OfText(std::string_view text);
  // The journal gets the name as it is shown.
  Kernel OfKernel(NameKind kind, std::string_view symbol);

 private:
  Names& names_;
  std::mutex mutex_;
  // By a hash of the kind and the text. One that the journal had no room for is not remembered.
  std::unordered_map<uint64_t, NameId> ids_;
};

}  // namespace gemmrepro
