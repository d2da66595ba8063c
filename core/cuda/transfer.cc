#include "core/cuda/transfer.h"

#include "core/call/geometry.h"

namespace gemmrepro {
namespace {

struct Slab {
  uint64_t device;
  char* host;
  int64_t width;
  int64_t pitch;
  int64_t count;
};

void Copy(Queue queue, Slab slab, bool to_device) {
  const Driver& cuda = queue.cuda;
  if (slab.pitch == slab.width) slab = {slab.device, slab.host, slab.width * slab.count, 0, 1};
  if (slab.count > 1 && slab.pitch > slab.width && slab.pitch <= INT32_MAX) {
    CUDA_MEMCPY2D copy{};
    (to_device ? copy.dstMemoryType : copy.srcMemoryType) = CU_MEMORYTYPE_UNIFIED;
    (to_device ? copy.dstDevice : copy.srcDevice) = slab.device;
    (to_device ? copy.dstPitch : copy.srcPitch) = slab.pitch;
    (to_device ? copy.srcMemoryType : copy.dstMemoryType) = CU_MEMORYTYPE_HOST;
    (to_device ? copy.srcPitch : copy.dstPitch) = slab.width;
    copy.srcHost = copy.dstHost = slab.host;
    copy.WidthInBytes = slab.width;
    copy.Height = slab.count;
    const CUresult result = cuda.cuMemcpy2DAsync(&copy, queue.stream);
    // The driver refuses a slab whose last line's padding would pass the end of the allocation.
    if (result != CUDA_ERROR_INVALID_VALUE) return Check(result, "copying an operand");
  }
  for (int64_t line = 0; line < slab.count; ++line) {
    const uint64_t device = slab.device + line * slab.pitch;
    char* host = slab.host + line * slab.width;
    Check(to_device ? cuda.cuMemcpyHtoDAsync(device, host, slab.width, queue.stream)
                    : cuda.cuMemcpyDtoHAsync(host, device, slab.width, queue.stream),
          "copying an operand");
  }
}

void Transfer(Queue queue, const Call& part, const OperandData& operand, bool to_device) {
  if (operand.bytes.empty()) return;
  const Role role = operand.role;
  Lines lines = LinesOf(ShapeOf(part, role));
  const bool by_array = IsPointerArray(part, role);
  if (by_array && std::ssize(part.elements[role]) < lines.batches)
    throw Error("the pointer array of {} was not read", InfoOf(role).label);
  if (lines.count == 1) lines.pitch = lines.stride;
  if (!by_array && lines.planes == 1 && lines.stride == lines.pitch * lines.count) {
    lines.count *= std::exchange(lines.batches, 1);
  }
  char* host = operand.bytes.data();
  for (int64_t batch = 0; batch < lines.batches; ++batch) {
    const uint64_t base = by_array ? part.elements[role][batch].address
                                   : part.pointers[role].address + batch * lines.stride;
    for (int64_t plane = 0; plane < lines.planes; ++plane, host += lines.width * lines.count) {
      Copy(queue, {base + plane * lines.plane_offset, host, lines.width, lines.pitch, lines.count},
           to_device);
    }
  }
}

}  // namespace

void Upload(Queue queue, const Call& part, const OperandData& operand) {
  Transfer(queue, part, operand, true);
}
void Download(Queue queue, const Call& part, const OperandData& operand) {
  Transfer(queue, part, operand, false);
}

void DownloadAll(Queue queue, const std::vector<Call>& parts, const Operands& operands,
                 bool outputs) {
  for (const OperandData& operand : operands.list()) {
    if (operand.output == outputs) Download(queue, parts[operand.part], operand);
  }
  queue.Wait();
}

}  // namespace gemmrepro
