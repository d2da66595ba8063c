// Words for what `diff` finds in two traces.
#pragma once

#include <string>

#include "replay/report/report.pb.h"

namespace gemmrepro {

// Whether a variable of that name can change what cuBLAS runs.
inline bool SteersCublas(std::string_view name) {
  const bool is_of_cublas =
      name.starts_with("CUBLAS") && name.find("LOG") == std::string_view::npos;
  return is_of_cublas || name.find("TF32") != std::string_view::npos ||
         name == "DISABLE_ADDMM_CUDA_LT";
}

// Which GEMM differs first, and what that means.
std::string TraceHeadline(const pb::Report& report);
// How many pairs were equal or could not be compared: in the process that differs first, else in
// all.
std::string TraceCountsText(const pb::TraceComparison& traces);
// Empty for a trace that is whole, as far as it was read.
std::string TraceEndText(const pb::TraceSide& side);
// "other inputs", "another algorithm".
std::string DivergenceName(pb::Divergence divergence);
// "GEMM 12", or "GEMM 12, in a graph".
std::string NumberOfGemm(const pb::GemmInTrace& gemm);

}  // namespace gemmrepro
