// Writes the trace of a made-up training job: traces FILE GEMMS KIND
//   plain      47 GEMMs a step
//   last       the same, and the last GEMM has another output
//   disturbed  as `last`, with an extra call in each step, and each two calls swapped
//   wider      as `plain` at another batch size, with the same first rows
#include <fcntl.h>

#include <iostream>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/case/builder.h"
#include "proto/read/convert.h"
#include "proto/write/trace_format.h"

namespace gemmrepro {
namespace {

constexpr int kGemmsInStep = 47;

// One call and one line for each GEMM of a step, and one more for the extra call.
void Define(int64_t n, TraceEncoder& encoder) {
  encoder.Add(TraceEntry::kProcess, "");
  for (int64_t i = 0; i <= kGemmsInStep; ++i) {
    pb::TracedCall call;
    *call.mutable_call() =
        ToMessage(CallBuilder(Entry::cublasHgemm, {64 + i % 4, n, 64}, type::kF16).Build());
    encoder.Add(TraceEntry::kCall, call.SerializeAsString());
    pb::TracedPlace place;
    place.mutable_place()->mutable_user()->set_line(static_cast<int>(i) + 1);
    if (i < kGemmsInStep) encoder.Add(TraceEntry::kPlace, place.SerializeAsString());
  }
}

TracedGemm GemmNumber(int64_t index, int64_t n) {
  const auto site = static_cast<uint32_t>(index % kGemmsInStep) + 1;
  TracedGemm gemm{index + 1, site, site, static_cast<uint32_t>(index / kGemmsInStep) + 1};
  for (int of = 0; of < Fingerprints::kCount; ++of)
    gemm.prints.of[of] = Mix(index * 8 + of) + (of < Fingerprints::kFirstRowInputs ? n : 0);
  return gemm;
}

void Write(const File& file, int64_t count, std::string_view kind) {
  const int64_t n = kind == "wider" ? 64 : 8;
  const bool is_disturbed = kind == "disturbed";
  TraceEncoder encoder;
  Define(n, encoder);
  for (int64_t i = 0; i < count; ++i) {
    TracedGemm gemm = GemmNumber(is_disturbed ? i ^ 1 : i, n);
    if (gemm.sequence == count && (is_disturbed || kind == "last"))
      ++gemm.prints.of[Fingerprints::kOutput];
    encoder.AddGemm(gemm);
    if (is_disturbed && i % kGemmsInStep == 0)
      encoder.AddGemm({0, kGemmsInStep + 1, 1, 0, GemmNumber(count + i, n).prints});
    if (i == count - 1) encoder.Add(TraceEntry::kEnd, "");
    if (std::ssize(encoder.waiting()) < kMiB && i < count - 1) continue;
    file.Write(encoder.waiting());
    encoder.Take(encoder.waiting().size());
  }
}

}  // namespace
}  // namespace gemmrepro

int main(int argc, char** argv) try {
  using namespace gemmrepro;
  if (argc != 4) throw Error("usage: traces FILE GEMMS KIND");
  Write(File::Open(argv[1], O_WRONLY | O_CREAT | O_TRUNC), ParseInteger(argv[2]).value_or(0),
        argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
