#include "capture/timeline/driver_functions.h"

#include <algorithm>

namespace gemmrepro {
namespace {

using enum Effect;
constexpr int8_t kNone = DriverFunction::kNoStream;
constexpr int8_t kDefault = DriverFunction::kDefaultStream;

// The versions are those of cudaTypedefs.h. The later version of a function comes after the
// earlier.
constexpr auto kDriverFunctions = std::to_array<DriverFunction>({
    {{"cuLaunchKernel"}, kLaunch, 8},
    {{"cuLaunchCooperativeKernel"}, kLaunch, 8},
    {{"cuLaunchKernelEx"}, kLaunchWithConfig, kDefault},

    {{"cuMemsetD8_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD16_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD32_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD2D8_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD2D16_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD2D32_v2"}, kFill, kDefault, 3020},
    {{"cuMemsetD8Async"}, kFill, 3},
    {{"cuMemsetD16Async"}, kFill, 3},
    {{"cuMemsetD32Async"}, kFill, 3},
    {{"cuMemsetD2D8Async"}, kFill, 5},
    {{"cuMemsetD2D16Async"}, kFill, 5},
    {{"cuMemsetD2D32Async"}, kFill, 5},
    {{"cuMemcpyDtoD_v2"}, kFill, kDefault, 3020},
    {{"cuMemcpyDtoDAsync_v2"}, kFill, 3, 3020},
    {{"cuMemcpyHtoDAsync_v2"}, kFill, 3, 3020},
    {{"cuMemcpyPeerAsync"}, kFill, 5},
    {{"cuMemcpy3DPeerAsync"}, kFill, 1},
    {{"cuMemcpy"}, kCopy, kDefault},
    {{"cuMemcpyHtoD_v2"}, kCopy, kDefault, 3020},
    {{"cuMemcpy2D_v2"}, kCopy, kDefault, 3020},
    {{"cuMemcpy2DUnaligned_v2"}, kCopy, kDefault, 3020},
    {{"cuMemcpy3D_v2"}, kCopy, kDefault, 3020},
    {{"cuMemcpyAsync"}, kCopy, 3},
    {{"cuMemcpyDtoHAsync_v2"}, kCopy, 3, 3020},
    {{"cuMemcpy2DAsync_v2"}, kCopy, 1, 3020},
    {{"cuMemcpy3DAsync_v2"}, kCopy, 1, 3020},
    {{"cuMemcpyBatchAsync"}, kCopy, 8},
    {{"cuMemcpyBatchAsync_v2"}, kCopy, 7, 13000},
    {{"cuMemcpyDtoH_v2"}, kBlockingCopy, kDefault, 3020},
    {{"cuLaunchHostFunc"}, kHostFunction, 0},
    {{"cuStreamAddCallback"}, kHostFunction, 0},
    {{"cuStreamWriteValue32"}, kHostFunction, 0},
    {{"cuStreamWriteValue32_v2"}, kHostFunction, 0, 11070},
    {{"cuStreamWriteValue64"}, kHostFunction, 0},
    {{"cuStreamWriteValue64_v2"}, kHostFunction, 0, 11070},
    {{"cuStreamWaitValue32"}, kUnseenWait},
    {{"cuStreamWaitValue32_v2"}, kUnseenWait, kNone, 11070},
    {{"cuStreamWaitValue64"}, kUnseenWait},
    {{"cuStreamWaitValue64_v2"}, kUnseenWait, kNone, 11070},
    {{"cuStreamBatchMemOp"}, kUnseenWait},
    {{"cuStreamBatchMemOp_v2"}, kUnseenWait, kNone, 11070},
    {{"cuWaitExternalSemaphoresAsync"}, kUnseenWait},
    {{"cuCtxWaitEvent"}, kUnseenWait},
    {{"cuGreenCtxWaitEvent"}, kUnseenWait},
    {{"cuMemcpyPeer"}, kUnseenWait},
    {{"cuMemcpy3DPeer"}, kUnseenWait},

    {{"cuEventRecord"}, kRecordEvent, 1},
    {{"cuEventRecordWithFlags"}, kRecordEventFlags, 1},
    {{"cuCtxRecordEvent"}, kRecordOtherwise},
    {{"cuGreenCtxRecordEvent"}, kRecordOtherwise},
    {{"cuStreamWaitEvent"}, kWaitForEvent, 0},
    {{"cuEventSynchronize"}, kAwaitEvent},
    {{"cuEventQuery"}, kAwaitEvent},
    {{"cuStreamSynchronize"}, kAwaitStream, 0},
    {{"cuStreamQuery"}, kAwaitStream, 0},
    {{"cuCtxSynchronize"}, kAwaitContext},
    {{"cuCtxSynchronize_v2"}, kAwaitNamedContext, kNone, 13000},
    {{"cuEventDestroy"}, kDestroyEvent},
    {{"cuEventDestroy_v2"}, kDestroyEvent, kNone, 4000},
    {{"cuStreamDestroy"}, kDestroyStream, 0},
    {{"cuStreamDestroy_v2"}, kDestroyStream, 0, 4000},

    {{"cuStreamBeginCapture"}, kBeginCapture, 0},
    {{"cuStreamBeginCapture_v2"}, kBeginCapture, 0, 10010},
    {{"cuStreamBeginCaptureToGraph"}, kCaptureIntoGraph, 0},
    {{"cuStreamEndCapture"}, kEndCapture, 0},
    {{"cuGraphInstantiate"}, kInstantiateGraph},
    {{"cuGraphInstantiate_v2"}, kInstantiateGraph, kNone, 11000},
    {{"cuGraphInstantiateWithFlags"}, kInstantiateGraph},
    {{"cuGraphInstantiateWithParams"}, kInstantiateGraph},
    {{"cuGraphClone"}, kCopyGraph},
    {{"cuGraphExecUpdate"}, kUpdateGraph},
    {{"cuGraphExecUpdate_v2"}, kUpdateGraph, kNone, 12000},
    {{"cuGraphAddChildGraphNode"}, kAddChildGraph},
    {{"cuGraphAddNode"}, kEditGraph},
    {{"cuGraphAddNode_v2"}, kEditGraph, kNone, 12030},
    {{"cuGraphDestroyNode"}, kEditGraph},
    {{"cuGraphNodeSetParams"}, kEditGraph},
    {{"cuGraphKernelNodeSetParams"}, kEditGraph},
    {{"cuGraphKernelNodeSetParams_v2"}, kEditGraph, kNone, 12000},
    {{"cuGraphExecNodeSetParams"}, kEditExecutable},
    {{"cuGraphExecKernelNodeSetParams"}, kEditExecutable},
    {{"cuGraphExecKernelNodeSetParams_v2"}, kEditExecutable, kNone, 12000},
    {{"cuGraphExecChildGraphNodeSetParams"}, kEditExecutable},
    {{"cuGraphNodeSetEnabled"}, kEditExecutable},
    {{"cuGraphDestroy"}, kDestroyGraph},
    {{"cuGraphExecDestroy"}, kDestroyGraph},
    {{"cuGraphLaunch"}, kLaunchGraph, 1},

    {{"cuMemAlloc_v2"}, kAllocate, kNone, 3020},
    {{"cuMemAllocManaged"}, kAllocate},
    {{"cuMemAllocAsync"}, kAllocate, 2},
    {{"cuMemAllocFromPoolAsync"}, kAllocate, 3},
    {{"cuMemAllocPitch_v2"}, kAllocateOtherwise, kNone, 3020},
    {{"cuMemCreate"}, kAllocateOtherwise},
    {{"cuMemMap"}, kMap},
    {{"cuMemFree_v2"}, kFree, kNone, 3020},
    {{"cuMemFreeHost"}, kFree},
    {{"cuIpcCloseMemHandle"}, kFree},
    {{"cuMemFreeAsync"}, kFreeInStream, 1},
    {{"cuMemUnmap"}, kUnmap},
    {{"cuMemAddressFree"}, kReleaseMemory},
    {{"cuMemHostUnregister"}, kReleaseMemory},
    {{"cuMemPoolTrimTo"}, kReleaseMemory},
    {{"cuMemPoolDestroy"}, kReleaseMemory},
    {{"cuDeviceGraphMemTrim"}, kReleaseMemory},
    {{"cuModuleUnload"}, kUnloadKernels},
    {{"cuLibraryUnload"}, kUnloadKernels},
    {{"cuDevicePrimaryCtxRelease"}, kUnloadKernels},
    {{"cuDevicePrimaryCtxRelease_v2"}, kUnloadKernels, kNone, 11000},
    {{"cuDevicePrimaryCtxReset"}, kEndContext},
    {{"cuDevicePrimaryCtxReset_v2"}, kEndContext, kNone, 11000},
    {{"cuCtxDestroy"}, kEndContext},
    {{"cuCtxDestroy_v2"}, kEndContext, kNone, 4000},

    {{"cuGetProcAddress"}, kGetProcAddress},
    {{"cuGetProcAddress_v2"}, kGetProcAddress, kNone, 12000},
});

}  // namespace

std::optional<DriverSymbol> FindDriverSymbol(std::string_view symbol) {
  constexpr std::string_view kStreamSuffix = "_ptsz";
  const bool per_thread = symbol.ends_with(kStreamSuffix) || symbol.ends_with("_ptds");
  if (per_thread) symbol.remove_suffix(kStreamSuffix.size());
  const auto* found = std::ranges::find(kDriverFunctions, symbol, &DriverFunction::name);
  if (found == kDriverFunctions.end()) return std::nullopt;
  return DriverSymbol{found, per_thread};
}

const DriverFunction* FindDriverFunction(std::string_view name, int cuda_version) {
  const DriverFunction* newest = nullptr;
  for (const DriverFunction& function : kDriverFunctions) {
    const std::string_view symbol = function.name();
    if (symbol.substr(0, symbol.find('_')) == name && function.since <= cuda_version)
      newest = &function;
  }
  return newest;
}

}  // namespace gemmrepro
