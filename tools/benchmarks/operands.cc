// Writes and reads a bundle with large operands, and prints the seconds and the extra memory.
//   operands MIB BUNDLE RAW   also writes the raw bytes, for zstd to be measured on
#include <fcntl.h>
#include <sys/resource.h>

#include <iostream>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/case/builder.h"
#include "core/cuda/memory.h"
#include "proto/read/bundle.h"
#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

int64_t PeakBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKiB;
}

// An f16 product of which A and B each take half of the bytes.
Call ProductOf(int64_t bytes) {
  constexpr int64_t kSide = 1024;
  return CallOf(
      CallBuilder(Entry::cublasHgemm, {kSide, kSide, bytes / 4 / kSide}, type::kF16).Build());
}

// Close to normal, as weights are: each number is the sum of eight uniform bytes.
void FillWithNoise(std::span<char> bytes, uint64_t seed) {
  std::vector<uint16_t> table(8 * 255 + 1);
  for (size_t i = 0; i < table.size(); ++i)
    Store(reinterpret_cast<char*>(&table[i]), type::kF16, (static_cast<double>(i) - 1020) / 209);
  for (size_t at = 0; at < bytes.size(); at += 2) {
    const uint64_t noise = Mix(seed + at);
    const uint64_t pairs = (noise & 0x00FF00FF00FF00FF) + (noise >> 8 & 0x00FF00FF00FF00FF);
    Write<uint16_t>(&bytes[at], table[pairs * 0x0001000100010001 >> 48] ^ (Mix(noise) & 0x1F));
  }
}

void Measure(int64_t bytes, const std::string& path, const std::string& raw) {
  const std::vector<Call> parts = {ProductOf(bytes)};
  const HostBlock snapshot(Operands::BytesFor(parts));
  const Operands operands(parts, snapshot.data());
  pb::Manifest manifest;
  *manifest.add_events()->mutable_call() = ToMessage(parts[0]);
  const File plain = File::Open(raw, O_WRONLY | O_CREAT | O_TRUNC);
  for (const OperandData& operand : operands.list()) {
    FillWithNoise(operand.bytes, Mix(static_cast<uint64_t>(operand.role)));
    plain.Write({operand.bytes.data(), operand.bytes.size()});
  }
  const int64_t before = PeakBytes();
  const double start = Now();
  const Bundle bundle =
      Bundle::Make(manifest, operands.list(), File::Open(path, O_RDWR | O_CREAT | O_TRUNC));
  const double written = Now();
  bundle.ReadOperands(operands);
  std::cout << Format("{} {} {}\n", written - start, Now() - written, PeakBytes() - before);
}

}  // namespace
}  // namespace gemmrepro

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw gemmrepro::Error("usage: operands MIB BUNDLE RAW");
    gemmrepro::Measure(gemmrepro::ParseInteger(argv[1]).value_or(1) * gemmrepro::kMiB, argv[2],
                       argv[3]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
