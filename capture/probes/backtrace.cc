#include "capture/probes/backtrace.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include "core/system/modules.h"

namespace gemmrepro {
namespace {

constexpr size_t kMaxFrames = 8;

const void* ModuleOf(uint64_t address) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(address), &info);
  return info.dli_fbase;
}

}  // namespace

Frame FrameAt(uint64_t address) {
  Frame frame;
  Dl_info info{};
  link_map* map = nullptr;
  // A return address may lie just past the end of its function.
  if (dladdr1(reinterpret_cast<void*>(address - 1), &info, reinterpret_cast<void**>(&map),
              RTLD_DL_LINKMAP) == 0)
    return frame;
  const std::string_view path = map->l_name;
  frame.library.Set(path.empty() ? "program" : path.substr(path.rfind('/') + 1));
  frame.symbol.Set(Demangled(info.dli_sname != nullptr ? info.dli_sname : ""));
  frame.offset = address - reinterpret_cast<uint64_t>(info.dli_sname != nullptr ? info.dli_saddr
                                                                                : info.dli_fbase);
  return frame;
}

std::vector<Frame> Backtrace() {
  struct Trace {
    std::array<uint64_t, 40> addresses{};
    size_t count = 0;
  } trace;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& into = *static_cast<Trace*>(state);
        into.addresses[into.count++] = _Unwind_GetIP(context);
        return into.count < into.addresses.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &trace);
  const void* own = ModuleOf(reinterpret_cast<uint64_t>(&Backtrace));
  std::vector<Frame> frames;
  for (size_t i = 0; i < trace.count && frames.size() < kMaxFrames; ++i) {
    if (trace.addresses[i] != 0 && ModuleOf(trace.addresses[i]) != own)
      frames.push_back(FrameAt(trace.addresses[i]));
  }
  return frames;
}

}  // namespace gemmrepro
