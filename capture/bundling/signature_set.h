#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gemmrepro {

// A set of hashes that takes about ten bytes for each. It is many short sorted lists, so it never
// stops to rebuild itself, as a hash table does when it grows.
class SignatureSet {
 public:
  bool Has(uint64_t signature) const {
    return !lists_.empty() && std::ranges::binary_search(lists_[signature % kLists], signature);
  }

  // Returns whether it was new.
  bool Add(uint64_t signature) {
    lists_.resize(kLists);
    std::vector<uint64_t>& list = lists_[signature % kLists];
    if (list.size() == list.capacity()) list.reserve(list.size() + list.size() / 4 + 4);
    const auto place = std::ranges::lower_bound(list, signature);
    if (place != list.end() && *place == signature) return false;
    list.insert(place, signature);
    ++size_;
    return true;
  }

  int64_t size() const { return size_; }

 private:
  static constexpr size_t kLists = 4096;

  std::vector<std::vector<uint64_t>> lists_;
  int64_t size_ = 0;
};

}  // namespace gemmrepro
