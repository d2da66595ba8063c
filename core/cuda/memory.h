#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/base/alignment.h"
#include "core/base/host_memory.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// Hands out pieces of GPU memory that its caller owns. That costs no call of the driver.
class Arena {
 public:
  Arena(uint64_t begin, int64_t bytes) : begin_(begin), next_(begin), end_(begin + bytes) {}

  // Throws CudaError where too little is left.
  uint64_t Take(int64_t bytes);
  void TakeAllBack() { next_ = begin_; }
  uint64_t next() const { return next_; }
  uint64_t end() const { return end_; }

 private:
  uint64_t begin_;
  uint64_t next_;
  uint64_t end_;
};

// Device memory with unmapped pages on both sides, where the driver can arrange that.
class DeviceBlock {
 public:
  // At least `bytes` are mapped, and at least `guard` after them are not.
  DeviceBlock(const Driver& cuda, int64_t bytes, int64_t guard = 0)
      : DeviceBlock(cuda, nullptr, bytes, guard) {}
  // A piece of the arena in place of that, if there is one. It has no unmapped pages.
  DeviceBlock(const Driver& cuda, Arena* arena, int64_t bytes, int64_t guard = 0);
  DeviceBlock(const DeviceBlock&) = delete;
  DeviceBlock& operator=(const DeviceBlock&) = delete;
  ~DeviceBlock() { Release(); }

  // Takes the memory away, and keeps its addresses from being given out again.
  void Unmap();

  uint64_t begin() const { return begin_; }
  uint64_t end() const { return begin_ + bytes_; }
  int64_t size() const { return static_cast<int64_t>(bytes_); }
  void* data() const { return reinterpret_cast<void*>(begin_); }
  bool guarded() const { return reservation_ != 0; }
  // The last place for `bytes` whose address has this misalignment.
  uint64_t PlaceAtEnd(int64_t bytes, uint64_t misalignment) const {
    return (end() - bytes - misalignment) / kFullAlignment * kFullAlignment + misalignment;
  }

 private:
  bool MapGuarded(int64_t bytes, int64_t guard);
  void Release();

  const Driver& cuda_;
  CUdeviceptr reservation_ = 0;
  size_t reserved_ = 0;
  CUdeviceptr begin_ = 0;
  size_t bytes_ = 0;
  bool is_owned_;
};

class PinnableBlock : public HostBlock {
 public:
  using HostBlock::HostBlock;
  ~PinnableBlock();

  // Pins it for every context. The pages stay the process's own, so they outlive a dead context.
  void Pin(const Driver& cuda);

 private:
  const Driver* pinned_by_ = nullptr;
};

void FillBytes(Queue queue, uint64_t address, uint8_t byte, int64_t bytes);
// These two return once the host memory may be used again.
void UploadBytes(Queue queue, uint64_t address, const void* source, int64_t bytes);
void DownloadBytes(Queue queue, void* target, uint64_t address, int64_t bytes);

}  // namespace gemmrepro
