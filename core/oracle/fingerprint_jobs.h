// The job that takes the fingerprints of a call's operands, for --trace.
//
// An operand's bytes, with no padding, are cut into chunks of 16. Each chunk is hashed together
// with its number, and the hashes are added up. So a fingerprint depends neither on the order in
// which threads run, nor on addresses and leading dimensions.
#pragma once

#include "core/oracle/teamwork.h"

namespace gemmrepro {

// NOLINTBEGIN(*-avoid-c-arrays): std::array is not available in device code.

struct Fingerprints {
  // The "first row" is PyTorch's: the first column of the first batch of B, C and D. It is what two
  // calls of different batch sizes can have in common.
  enum Of : uint8_t { kA, kB, kOtherInputs, kOutput, kFirstRowInputs, kFirstRowOutput, kCount };

  uint32_t of[kCount] = {};

  bool operator==(const Fingerprints&) const = default;
};

// Batches of lines of bytes.
struct ByteRegion {
  static constexpr int64_t kChunk = 16;

  const char* base = nullptr;
  int64_t width = 0;
  int64_t pitch = 0;
  int64_t lines = 0;
  int64_t stride = 0;
  int64_t batches = 0;
  uint16_t salt = 0;      // Tells the operands in one sum apart.
  uint8_t sums = 0;       // Bit i: it is part of fingerprint i.
  uint8_t unit = 1;       // Every line begins and ends at a multiple of this. At most kChunk.
  bool indirect = false;  // `base` is an array of pointers, one for each batch.

  struct alignas(kChunk) Chunk {
    uint64_t first, second;
  };

  GEMMREPRO_SHARED int64_t bytes() const { return width * lines * batches; }

  GEMMREPRO_SHARED const char* LineAt(int64_t line) const {
    const int64_t batch = batches > 1 ? line / lines : 0;
    return (indirect ? Read<const char*>(base + batch * 8) : base + batch * stride) +
           (line - batch * lines) * pitch;
  }

  GEMMREPRO_SHARED uint64_t ReadUnit(const char* at) const {
    if (unit >= 8) return Read<uint64_t>(at);
    if (unit == 4) return Read<uint32_t>(at);
    return unit == 2 ? Read<uint16_t>(at) : Read<uint8_t>(at);
  }

  // The last one is filled up with zeros.
  GEMMREPRO_SHARED Chunk ChunkAt(int64_t number) const {
    int64_t line = number * kChunk / width;
    int64_t along = number * kChunk - line * width;
    const char* start = LineAt(line);
    if (unit == kChunk) return Read<Chunk>(start + along);
    Chunk chunk{};
    for (int at = 0; at < kChunk && number * kChunk + at < bytes(); at += unit, along += unit) {
      if (along == width) {
        along = 0;
        start = LineAt(++line);
      }
      const uint64_t piece = ReadUnit(start + along) << (at % 8 * 8);
      chunk.first |= at < 8 ? piece : 0;
      chunk.second |= at < 8 ? 0 : piece;
    }
    return chunk;
  }

  GEMMREPRO_SHARED uint32_t HashOf(Chunk chunk, int64_t number) const {
    constexpr uint64_t kOddOfPlace = 0xD6E8FEB86659FD93;
    constexpr uint64_t kOddOfSecond = 0xA0761D6478BD642F;
    const uint64_t place = (static_cast<uint64_t>(number) + (uint64_t{salt} << 48)) * kOddOfPlace;
    const uint64_t second = (chunk.second ^ chunk.second >> 29) * kOddOfSecond;
    // Mix() alone changes by one of two amounts when the top bit flips, so two signs could cancel.
    const uint64_t joined = (chunk.first ^ place) + second;
    return static_cast<uint32_t>(Mix(joined ^ joined >> 31) >> 32);
  }

  // The share of one thread among several.
  GEMMREPRO_SHARED uint32_t Sum(int64_t thread, int64_t threads) const {
    constexpr int kLoadsInFlight = 4;
    const bool is_one_aligned_line =
        lines * batches == 1 && !indirect && reinterpret_cast<uintptr_t>(base) % kChunk == 0;
    const int64_t plain_chunks = is_one_aligned_line ? width / kChunk : 0;
    uint32_t sum = 0;
    int64_t number = thread;
    for (; number + (kLoadsInFlight - 1) * threads < plain_chunks;
         number += kLoadsInFlight * threads) {
      Chunk chunks[kLoadsInFlight];
      GEMMREPRO_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i)
        chunks[i] = Read<Chunk>(base + (number + i * threads) * kChunk);
      GEMMREPRO_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i) sum += HashOf(chunks[i], number + i * threads);
    }
    for (; number < plain_chunks; number += threads)
      sum += HashOf(Read<Chunk>(base + number * kChunk), number);
    for (; number * kChunk < bytes(); number += threads) sum += HashOf(ChunkAt(number), number);
    return sum;
  }
};

// One run of one GEMM. `call` and `place` are numbers that the trace defines, counting from 1.
struct TracedGemm {
  int64_t sequence = 0;
  uint32_t call = 0;
  uint32_t place = 0;
  uint32_t steps_begun = 0;
  Fingerprints prints;

  bool operator==(const TracedGemm&) const = default;
};

// Where the blocks of one call's jobs add up their sums, in the GPU's memory. It is zero between
// calls.
struct FingerprintSums {
  Fingerprints prints;
  uint32_t blocks_done;
};

// The GPU appends each finished GEMM to a ring of these in the host's memory. So the launches of a
// graph need no help from the host.
struct TracePost {
  static constexpr uint32_t kInRing = 1 << 17;

  TracedGemm gemm;
  uint32_t number;  // Counts the posts from 1. It is written last.
};

struct FingerprintJob {
  static constexpr int kMostRegions = 8;
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;

  ByteRegion regions[kMostRegions];
  int count = 0;
  FingerprintSums* sums = nullptr;
  // Only a call's last job has these three. It posts the sums, and clears them.
  TracePost* ring = nullptr;
  uint32_t* posts = nullptr;
  TracedGemm gemm;

  GEMMREPRO_SHARED void AddShare(int64_t thread, int64_t threads, Fingerprints& prints) const {
    for (int i = 0; i < count; ++i) {
      const ByteRegion region = regions[i];
      const uint32_t sum = region.Sum(thread, threads);
      GEMMREPRO_UNROLL
      for (int of = 0; of < Fingerprints::kCount; ++of)
        prints.of[of] += (region.sums >> of & 1) != 0 ? sum : 0;
    }
  }
};

// NOLINTEND(*-avoid-c-arrays)

}  // namespace gemmrepro
