#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace gemmrepro {

// A hash of a hundred words in a few dozen nanoseconds. Each word is keyed by its place and mixed
// by itself, so no multiplication waits for another.
class Fingerprint {
 public:
  static constexpr size_t kMostMaskedWords = 32;

  void Add(uint64_t first, uint64_t second = 0) {
    key_ += kStep;
    other_key_ += kOtherStep;
    sum_ += Folded(first ^ key_, second ^ other_key_);
  }

  // The bits of an object that `mask` has. The object may be null.
  void AddMasked(const void* object, std::span<const uint64_t> mask) {
    if (object == nullptr) return Add(0);
    const auto* words = static_cast<const uint64_t*>(object);
    const auto keyed = [&](size_t i) { return (words[i] & mask[i]) ^ kKeys[i]; };
    uint64_t sum = mask.size() % 2 != 0 ? Folded(keyed(mask.size() - 1), kStep) : 0;
    for (size_t i = 0; i + 1 < mask.size(); i += 2) sum += Folded(keyed(i), keyed(i + 1));
    Add(sum, 1);
  }

  // Never 0.
  uint64_t value() const { return sum_ != 0 ? sum_ : 1; }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
  static constexpr uint64_t kOtherStep = 0xD6E8FEB86659FD93;
  static constexpr auto kKeys = [] {
    std::array<uint64_t, kMostMaskedWords> keys{};
    uint64_t state = kStep;
    for (uint64_t& key : keys) key = state = (state ^ state >> 31) * kOtherStep;
    return keys;
  }();

  static uint64_t Folded(uint64_t first, uint64_t second) {
    const unsigned __int128 product = static_cast<unsigned __int128>(first) * second;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  uint64_t key_ = 0x2D358DCCAA6C78A5;
  uint64_t other_key_ = 0x8BB84B93962EACC9;
  uint64_t sum_ = 0;
};

}  // namespace gemmrepro
