// Takes fingerprints in one context, and hands them back once the GPU has posted them.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "capture/checks/resources.h"

namespace gemmrepro {

class Fingerprinter {
 public:
  explicit Fingerprinter(const CheckContext& context);

  // Where a call's sums are added up. Calls that may run at once need different places: each stream
  // of each thread has one, and so has each call in a graph.
  FingerprintSums* PlaceForStream(uint32_t number) const;
  FingerprintSums* PlaceInGraph();
  // Only queues the work. With `gemm`, these regions are the call's last, and it is posted.
  void Take(Queue queue, std::span<const ByteRegion> regions, FingerprintSums* sums,
            const TracedGemm* gemm) const;

  // Gives each new post to `take`, in order. Returns how many the GPU has overwritten unread. One
  // thread at a time.
  int64_t Collect(const std::function<void(const TracedGemm&)>& take);

 private:
  static constexpr uint32_t kPlacesOfStreams = 4096;
  static constexpr uint32_t kPlacesInGraphs = 60'000;

  struct Memory {
    uint32_t posts;
    std::array<FingerprintSums, kPlacesOfStreams + kPlacesInGraphs> sums;
  };

  // Where the kernels cannot be loaded. It waits for the GPU.
  void TakeOnHost(Queue queue, std::span<const ByteRegion> regions, FingerprintSums* sums,
                  const TracedGemm* gemm) const;

  const CheckContext& context_;
  MappedBlock ring_;
  TracePost* ring_for_jobs_;
  std::optional<DeviceBlock> on_device_;
  std::optional<HostBlock> on_host_;
  Memory* memory_ = nullptr;
  std::atomic<uint32_t> calls_in_graphs_ = 0;
  uint32_t collected_ = 0;
};

}  // namespace gemmrepro
