// The address space: allocations, pinned memory and virtual-memory mappings.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>

#include "tests/sim/driver/private.h"
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

constexpr size_t kGranularity = 2 << 20;
// Follows each allocation, so that the byte past one never belongs to the next.
constexpr size_t kGap = 4096;

// Counts against a device's memory for as long as it lives. Needs the driver lock.
class Charge {
 public:
  // Null if the device lacks the room.
  static std::shared_ptr<Charge> Make(CUcontext device, size_t bytes) {
    if (bytes > device->total_bytes - device->used_bytes) return nullptr;
    return std::make_shared<Charge>(device, bytes);
  }
  Charge(CUcontext device, size_t bytes) : device_(device), bytes_(bytes) {
    device_->used_bytes += bytes_;
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { device_->used_bytes -= bytes_; }

  CUcontext device() const { return device_; }
  size_t bytes() const { return bytes_; }

 private:
  CUcontext device_;
  size_t bytes_;
};

enum class Kind { kDevice, kPinned, kRegistered, kChunk, kReservation };

struct Range {
  CUdeviceptr start = 0;
  size_t bytes = 0;
  Kind kind = Kind::kDevice;
  bool accessible = true;
  std::shared_ptr<Charge> charge = nullptr;  // Null for host memory and reservations.
};

using Ranges = std::map<CUdeviceptr, Range>;

struct AddressSpace {
  Ranges mapped;
  Ranges reserved;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Charge>> handles;
  CUmemGenericAllocationHandle last_handle = 0;
};

AddressSpace& Space() {
  static auto* space = new AddressSpace;
  return *space;
}

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

Range* Find(Ranges& ranges, CUdeviceptr address) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return nullptr;
  Range& range = (--after)->second;
  return address - range.start < range.bytes ? &range : nullptr;
}

bool Overlaps(Ranges& ranges, CUdeviceptr start, size_t bytes) {
  return Find(ranges, start) != nullptr ||
         ranges.lower_bound(start) != ranges.lower_bound(start + bytes);
}

// Lazily committed pages, at `address` unless that is 0. Returns 0 on failure.
CUdeviceptr MapPages(CUdeviceptr address, size_t bytes, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0);
  void* pages = mmap(Pointer(address), bytes, protection, flags, -1, 0);
  return pages == MAP_FAILED ? 0 : Address(pages);
}

CUresult Allocate(CUdeviceptr* address, size_t bytes, Kind kind) {
  SIM_TRY(CheckContext());
  SIM_TRY(CheckUnsafeCall());
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const auto lock = Lock();
  Range range{.bytes = bytes, .kind = kind};
  if (kind == Kind::kDevice) {
    range.charge = Charge::Make(Current(), bytes);
    if (range.charge == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  }
  range.start = MapPages(0, bytes + kGap, PROT_READ | PROT_WRITE);
  if (range.start == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  Space().mapped[range.start] = range;
  *address = range.start;
  return CUDA_SUCCESS;
}

CUresult Free(CUdeviceptr address, Kind kind) {
  SIM_TRY(CheckUnsafeCall());
  SIM_TRY(Drain());
  if (address == 0) return CUDA_SUCCESS;
  const auto lock = Lock();
  const Range* range = Find(Space().mapped, address);
  if (range == nullptr || range->start != address || range->kind != kind) {
    return kind == Kind::kRegistered ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED
                                     : CUDA_ERROR_INVALID_VALUE;
  }
  if (kind != Kind::kRegistered) munmap(Pointer(address), range->bytes + kGap);
  Space().mapped.erase(address);
  return CUDA_SUCCESS;
}

// Calls `visit` on each of the chunks that tile the range exactly.
CUresult ForEachChunk(CUdeviceptr start, size_t bytes, const std::function<void(Range&)>& visit) {
  const auto lock = Lock();
  for (const CUdeviceptr end = start + bytes; start < end;) {
    Range* chunk = Find(Space().mapped, start);
    if (chunk == nullptr || chunk->kind != Kind::kChunk || chunk->start != start ||
        chunk->bytes > end - start) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    start += chunk->bytes;
    visit(*chunk);
  }
  return CUDA_SUCCESS;
}

template <typename T>
CUresult Answer(void* out, T value) {
  std::memcpy(out, &value, sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
  return CUDA_SUCCESS;
}

CUresult PointerAttribute(CUpointer_attribute attribute, void* out, CUdeviceptr address) {
  const Range* mapped = Find(Space().mapped, address);
  const Range* reserved = Find(Space().reserved, address);
  const Range* range = reserved != nullptr ? reserved : mapped;
  CUcontext device = mapped != nullptr && mapped->charge ? mapped->charge->device() : nullptr;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return Answer<CUdeviceptr>(out, range != nullptr ? range->start : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return Answer<size_t>(out, range != nullptr ? range->bytes : 0);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (mapped == nullptr) return Answer(out, 0);
      return Answer(out, device != nullptr ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Answer(out, 0);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Answer(out, device);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      if (mapped == nullptr) return Answer(out, CU_DEVICE_INVALID);
      return Answer(out, device != nullptr ? device->ordinal : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return Answer<CUdeviceptr>(out, mapped != nullptr ? address : 0);
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

}  // namespace
}  // namespace sim

using namespace sim;

extern "C" {

bool simIsMapped(const void* address, size_t bytes) {
  const auto lock = Lock();
  for (CUdeviceptr next = Address(address); bytes > 0;) {
    const Range* range = Find(Space().mapped, next);
    if (range == nullptr || !range->accessible) return false;
    const size_t covered = std::min<size_t>(bytes, range->start + range->bytes - next);
    next += covered;
    bytes -= covered;
  }
  return true;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  SIM_TRY(CheckContext());
  const auto lock = Lock();
  if (free != nullptr) *free = Current()->total_bytes - Current()->used_bytes;
  if (total != nullptr) *total = Current()->total_bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return Allocate(address, bytes, Kind::kDevice);
}

CUresult cuMemFree(CUdeviceptr address) { return Free(address, Kind::kDevice); }

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream) {
  return cuMemAlloc(address, bytes);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return cuMemFree(address); }

CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  CUdeviceptr address = 0;
  SIM_TRY(Allocate(&address, bytes, Kind::kPinned));
  *pointer = Pointer(address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  return cuMemAllocHost(pointer, bytes);
}

CUresult cuMemFreeHost(void* pointer) { return Free(Address(pointer), Kind::kPinned); }

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned) {
  SIM_TRY(CheckContext());
  SIM_TRY(CheckUnsafeCall());
  if (pointer == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const auto lock = Lock();
  const CUdeviceptr start = Address(pointer);
  if (Overlaps(Space().mapped, start, bytes)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  Space().mapped[start] = {.start = start, .bytes = bytes, .kind = Kind::kRegistered};
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* pointer) { return Free(Address(pointer), Kind::kRegistered); }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned) {
  SIM_TRY(CheckContext());
  const auto lock = Lock();
  const Range* range = Find(Space().mapped, Address(pointer));
  if (range == nullptr || range->charge != nullptr) return CUDA_ERROR_INVALID_VALUE;
  *address = Address(pointer);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  if (FindDevice(0) == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  const auto lock = Lock();
  for (unsigned i = 0; i < count; ++i) SIM_TRY(PointerAttribute(attributes[i], data[i], address));
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  SIM_TRY(CheckContext());
  const auto lock = Lock();
  const Range* range = Find(Space().mapped, address);
  if (range == nullptr) return CUDA_ERROR_NOT_FOUND;
  if (start != nullptr) *start = range->start;
  if (bytes != nullptr) *bytes = range->bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *granularity = kGranularity;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long) {
  alignment = std::max(alignment, kGranularity);
  if (bytes == 0 || bytes % kGranularity != 0 || !std::has_single_bit(alignment)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const CUdeviceptr pages =
      bytes + alignment > bytes ? MapPages(0, bytes + alignment, PROT_NONE) : 0;
  if (pages == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  const CUdeviceptr start = (pages + alignment - 1) / alignment * alignment;
  if (start != pages) munmap(Pointer(pages), start - pages);
  munmap(Pointer(start + bytes), pages + alignment - start);
  const auto lock = Lock();
  Space().reserved[start] = {.start = start, .bytes = bytes, .kind = Kind::kReservation};
  *address = start;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  const auto lock = Lock();
  const Range* range = Find(Space().reserved, address);
  if (range == nullptr || range->start != address || range->bytes != bytes ||
      Overlaps(Space().mapped, address, bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  munmap(Pointer(address), bytes);
  Space().reserved.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long) {
  if (bytes == 0 || bytes % kGranularity != 0 ||
      properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  CUcontext device = FindDevice(properties->location.id);
  if (device == nullptr) return CUDA_ERROR_INVALID_DEVICE;
  const auto lock = Lock();
  SIM_TRY(device->error);
  auto charge = Charge::Make(device, bytes);
  if (charge == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = ++Space().last_handle;
  Space().handles[*handle] = std::move(charge);
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const auto lock = Lock();
  return Space().handles.erase(handle) != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
  const auto lock = Lock();
  const Range* reserved = Find(Space().reserved, address);
  const auto memory = Space().handles.find(handle);
  if (reserved == nullptr || memory == Space().handles.end() || address % kGranularity != 0 ||
      bytes > reserved->start + reserved->bytes - address ||
      Overlaps(Space().mapped, address, bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (offset != 0 || bytes != memory->second->bytes()) return CUDA_ERROR_NOT_SUPPORTED;
  if (MapPages(address, bytes, PROT_READ | PROT_WRITE) == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  Space().mapped[address] = {address, bytes, Kind::kChunk, /*accessible=*/false, memory->second};
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return ForEachChunk(address, bytes, [](Range& chunk) {
    const CUdeviceptr start = chunk.start;
    MapPages(start, chunk.bytes, PROT_NONE);
    Space().mapped.erase(start);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access,
                        size_t count) {
  if (count == 0) return CUDA_ERROR_INVALID_VALUE;
  return ForEachChunk(address, bytes, [&](Range& chunk) {
    chunk.accessible = access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
  });
}

}  // extern "C"
