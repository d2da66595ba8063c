// The GPU memory of one context's tests and checks. It is the program's memory, so the pool has a
// cap, leaves room, and gives back what it does not need. Safe from any thread.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "core/cuda/memory.h"

namespace gemmrepro {

class MemoryPool {
  struct Block;

 public:
  // Its owner keeps it until the GPU has finished with the memory.
  class Loan {
   public:
    Loan(MemoryPool& pool, Block& block) : pool_(pool), block_(block) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    uint64_t address() const;
    // All its work is in that stream, so whatever follows there may use the memory too.
    void ShareWithRestOf(uint64_t stream_id);

   private:
    MemoryPool& pool_;
    Block& block_;
    bool is_shared_ = false;
  };

  explicit MemoryPool(const Driver& cuda) : cuda_(cuda) {}

  // Whether the GPU has enough free memory for the library to take any at all.
  static bool HasRoomFor(const Driver& cuda, int64_t bytes);
  // Null where there is no room. A `stream_id` of 0 is no stream's.
  std::unique_ptr<Loan> Borrow(int64_t bytes, int64_t cap, uint64_t stream_id = 0);
  // Frees the large blocks that have not been used for a while.
  void Trim();
  // Frees all that is not lent, and for a while the rest as it comes back. Returns whether there
  // was any.
  bool GiveWay();

 private:
  struct Block {
    DeviceBlock memory;
    int loans = 0;
    uint64_t shared_with = 0;
    int64_t last_used_ms = 0;

    Block(const Driver& cuda, int64_t bytes) : memory(cuda, bytes) {}
  };

  Block* Allocate(int64_t bytes, int64_t cap);
  void FreeIdle();

  const Driver& cuda_;
  std::mutex mutex_;
  std::list<Block> blocks_;
  int64_t keeps_nothing_until_ms_ = 0;
};

}  // namespace gemmrepro
