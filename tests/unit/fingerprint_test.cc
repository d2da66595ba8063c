#include <gtest/gtest.h>

#include <random>
#include <set>

#include "core/oracle/fingerprint_plan.h"

namespace gemmrepro {
namespace {

uint32_t FingerprintOf(const ByteRegion& region, int threads = 1) {
  const ByteRegion simple = Simplified(region, 1);
  uint32_t sum = 0;
  for (int thread = 0; thread < threads; ++thread) sum += simple.Sum(thread, threads);
  return sum;
}

ByteRegion OneLine(const std::vector<char>& bytes) {
  return {.base = bytes.data(), .width = std::ssize(bytes), .lines = 1, .batches = 1};
}

TEST(Fingerprint, DependsOnNeitherLayoutNorThreads) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): a test must repeat.
  for (int round = 0; round < 2000; ++round) {
    const auto upto = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
    const int64_t unit = int64_t{1} << upto(4);
    ByteRegion padded{.width = unit * (1 + upto(40)), .lines = 1 + upto(5), .batches = 1 + upto(2)};
    padded.pitch = padded.width + unit * upto(1);
    padded.stride = padded.pitch * padded.lines + unit * upto(1);
    std::vector<char> memory(padded.stride * padded.batches + unit);
    for (char& byte : memory) byte = static_cast<char>(random());
    padded.base = memory.data() + unit * upto(1);
    std::vector<char> packed;
    std::vector<const char*> pointers;
    for (int64_t batch = 0; batch < padded.batches; ++batch) {
      const char* line = pointers.emplace_back(padded.base + batch * padded.stride);
      for (int64_t i = 0; i < padded.lines; ++i)
        packed.insert(packed.end(), line + i * padded.pitch,
                      line + i * padded.pitch + padded.width);
    }
    ByteRegion indirect = padded;
    indirect.base = reinterpret_cast<const char*>(pointers.data());
    indirect.indirect = true;
    const uint32_t wanted = FingerprintOf(OneLine(packed));
    ASSERT_EQ(FingerprintOf(padded, 1 + static_cast<int>(upto(6))), wanted) << round;
    ASSERT_EQ(FingerprintOf(indirect), wanted) << round;
  }
}

// Sums of hashes that are too plain miss two signs that flip together.
TEST(Fingerprint, ChangesWithEachOneOrTwoBits) {
  std::vector<char> bytes(40);
  const auto flip = [&](size_t bit) {
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
  };
  const uint32_t before = FingerprintOf(OneLine(bytes));
  std::set<uint32_t> of_one_bit;
  for (size_t first = 0; first < bytes.size() * 8; ++first) {
    flip(first);
    EXPECT_TRUE(of_one_bit.insert(FingerprintOf(OneLine(bytes))).second) << first;
    for (size_t second = 0; second < first; ++second) {
      flip(second);
      ASSERT_NE(FingerprintOf(OneLine(bytes)), before) << first << " " << second;
      flip(second);
    }
    flip(first);
  }
  EXPECT_FALSE(of_one_bit.contains(before));
}

}  // namespace
}  // namespace gemmrepro
