#include "replay/search/self_test.h"

#include "core/case/builder.h"

namespace gemmrepro {
namespace {

constexpr int kFirstCapabilityWithBf16 = 80;

// Different kinds of call take different paths through the two libraries.
std::vector<Case> SmallCalls(int version, int capability) {
  const auto tn = [](Entry entry, Size size, int type) {
    return CallBuilder(entry, size, type).Transposes(op::kT, op::kN);
  };
  constexpr Size kForTensorCores{128, 64, 256};
  std::vector<Case> calls = {
      tn(Entry::cublasSgemm_v2, {30, 128, 20}, type::kF32).Build(),
      tn(Entry::cublasSgemmStridedBatched, {96, 156, 60, 2}, type::kF32).Build(),
      tn(Entry::cublasDgemm_v2, {64, 64, 64}, type::kF64).Build(),
      tn(Entry::cublasGemmEx, kForTensorCores, type::kF16).Build()};
  if (version >= since::kBf16 && capability >= kFirstCapabilityWithBf16)
    calls.push_back(tn(Entry::cublasGemmEx, kForTensorCores, type::kBF16).Build());
  if (version >= since::kBiasEpilogue) {
    calls.push_back(tn(Entry::cublasLtMatmul, kForTensorCores, type::kF16)
                        .Set(Setting::epilogue, epilogue::kBias)
                        .Workspace(kDefaultWorkspace)
                        .Build());
  }
  return calls;
}

}  // namespace

std::vector<SelfTest> RunSelfTests(Lab& lab) {
  const pb::Hello& hello = lab.Hello();
  std::vector<SelfTest> tests;
  if (!hello.no_gpu().empty()) return tests;
  for (const Case& subject :
       SmallCalls(hello.cublas_version(), GpuOf(hello.environment(), 0).compute_capability()))
    tests.push_back({subject, lab.Run({subject, {{.coverage = Coverage::kEveryProduct}}}).front()});
  return tests;
}

}  // namespace gemmrepro
