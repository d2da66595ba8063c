#pragma once

#include <cstdint>

namespace gemmrepro {

// A hash of a hundred words in a few dozen nanoseconds. Each word is keyed by its place and mixed
// by itself, so no multiplication waits for another.
class Fingerprint {
 public:
  void Add(uint64_t first, uint64_t second = 0) {
    key_ += kStep;
    const unsigned __int128 product =
        static_cast<unsigned __int128>(first ^ key_) * (second ^ (key_ * kOtherStep));
    sum_ += static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  // Never 0.
  uint64_t value() const { return sum_ != 0 ? sum_ : 1; }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
  static constexpr uint64_t kOtherStep = 0xD6E8FEB86659FD93;

  uint64_t key_ = 0x2D358DCCAA6C78A5;
  uint64_t sum_ = 0;
};

}  // namespace gemmrepro
