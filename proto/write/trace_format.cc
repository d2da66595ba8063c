#include "proto/write/trace_format.h"

#include <cstring>
#include <protozero/varint.hpp>

#include "proto/write/container.h"

namespace gemmrepro {

uint32_t CheckOfTraceEntry(uint64_t offset, TraceEntry kind, std::string_view bytes) {
  uint64_t state = Mix(Mix(offset) + (bytes.size() << 8) + static_cast<uint8_t>(kind));
  uint64_t word = 0;
  for (; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    state = Mix(state + word);
  }
  word = 0;
  for (const char byte : bytes) word = word << 8 | static_cast<uint8_t>(byte);
  return static_cast<uint32_t>(Mix(state + word));
}

TraceEncoder::TraceEncoder() : waiting_(BytesOf(TraceHeader())) {}

void TraceEncoder::Add(TraceEntry kind, std::string_view bytes) {
  const uint32_t check = CheckOfTraceEntry(size(), kind, bytes);
  waiting_.push_back(static_cast<char>(kind));
  protozero::add_varint_to_buffer(&waiting_, bytes.size());
  waiting_.append(bytes).append(BytesOf(check));
}

void TraceEncoder::AddGemm(const TracedGemm& gemm) {
  std::array<char, 4 * protozero::max_varint_length + sizeof(gemm.prints)> bytes;
  char* end = bytes.data();
  for (const uint64_t number : {static_cast<uint64_t>(gemm.sequence), uint64_t{gemm.call},
                                uint64_t{gemm.place}, uint64_t{gemm.steps_begun}})
    end += protozero::add_varint_to_buffer(end, number);
  end += BytesOf(gemm.prints).copy(end, sizeof(gemm.prints));
  Add(TraceEntry::kGemm, {bytes.data(), end});
}

void TraceEncoder::AddGap(int64_t gemms) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, gemms);
  Add(TraceEntry::kGap, bytes);
}

void TraceEncoder::Take(size_t bytes) {
  waiting_.erase(0, bytes);
  taken_ += bytes;
}

}  // namespace gemmrepro
