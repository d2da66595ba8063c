#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/call/geometry.h"
#include "core/cuda/memory.h"

namespace gemmrepro {

// Memory next to a buffer that no call may write to.
struct RedZone {
  enum Side : uint8_t { kBefore, kAfter, kBetween };

  uint64_t address = 0;
  int64_t bytes = 0;
  uint8_t filling = 0;
  Role role{};
  Side side = kBefore;  // A zone of kind kBetween holds the output's elements too.
};

// Device memory for one call, laid out as recorded: the same offsets modulo 256, aliasing and
// padding, and as short as a short allocation was. Each buffer ends at an unmapped page.
class Stage {
 public:
  // A buffer marked in `roomy` gets mapped memory after it, to tell which one a call overruns.
  Stage(Queue queue, const Call& recorded, const PerRole<bool>& roomy);

  // The call with real addresses, but for its workspace.
  const Call& call() const { return call_; }
  const std::vector<Call>& parts() const { return parts_; }
  const std::vector<RedZone>& zones() const { return zones_; }

 private:
  struct Request {
    Role role;
    Extent extent;
    uint64_t offset;
    Pointer recorded;
    uint8_t filling;
    int64_t used_bytes;
    bool watch_padding;
  };

  uint64_t Allocate(const Request& request);
  void PlaceBuffers(const Call& recorded);
  void PlaceElements(const Call& recorded, Role role);

  Queue queue_;
  PerRole<bool> roomy_;
  Call call_;
  std::vector<Call> parts_;
  std::vector<std::unique_ptr<DeviceBlock>> blocks_;
  std::vector<std::unique_ptr<HostBlock>> host_blocks_;
  std::vector<RedZone> zones_;
};

// One block that serves workspaces of every size, each ending at its unmapped edge.
class Workspace {
 public:
  explicit Workspace(const Driver& cuda) : cuda_(cuda) {}
  // Gives the call's workspace pointer a real address.
  void Place(CallRecord& call, bool roomy);

 private:
  const Driver& cuda_;
  std::optional<DeviceBlock> block_;
  std::optional<HostBlock> host_;
};

}  // namespace gemmrepro
