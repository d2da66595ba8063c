#include "capture/journal/trace_spool.h"

#include <fcntl.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "proto/write/trace_format.h"

namespace gemmrepro {

size_t TraceSpool::Push(std::string_view bytes) {
  bytes = bytes.substr(0, kBytes - bytes_used());
  const size_t at = pushed_ % kBytes;
  const size_t before_wrap = bytes.copy(&ring_[at], kBytes - at);
  bytes.substr(before_wrap).copy(ring_.data(), kBytes);
  pushed_.store(pushed_ + bytes.size(), std::memory_order_release);
  return bytes.size();
}

void TraceSpool::WriteInto(const std::string& folder) {
  const uint64_t begin = written_;
  const uint64_t end = pushed_;
  if (begin == end) return;
  const std::string_view name = name_.view();
  if (end - begin > kBytes || Contains(name, "/") || !name.ends_with(kTraceExtension))
    throw Error("the end of a trace is damaged in its journal");
  const std::string path = Format("{}/{}", folder, name);
  const File file = File::Open(path, O_WRONLY | O_NOFOLLOW | (begin == 0 ? O_CREAT : 0), 0666);
  const std::string_view ring(ring_.data(), kBytes);
  const std::string_view before_wrap = ring.substr(begin % kBytes, end - begin);
  file.WriteAt(static_cast<int64_t>(begin), before_wrap);
  file.WriteAt(static_cast<int64_t>(begin + before_wrap.size()),
               ring.substr(0, end - begin - before_wrap.size()));
  written_ = end;
}

}  // namespace gemmrepro
