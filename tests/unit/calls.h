#pragma once

#include "core/call/call.h"
#include "proto/read/convert.h"

namespace gemmrepro {

// A well-formed cublasLtMatmul with packed matrices, alpha 1 and beta 0.
inline Call LtCall(int64_t m, int64_t n, int64_t k, int input, int output, int64_t batch = 1) {
  Call call;
  call.entry = Entry::cublasLtMatmul;
  call.SetSize(m, n, k, batch);
  for (const Role role : kMatrixRoles) {
    Matrix& x = call.matrices[role];
    x.present = 1;
    x.type = role <= Role::b ? input : output;
    x.ld = x.rows;
    x.stride = batch > 1 ? x.rows * x.cols : 0;
    call.pointers[role].address = MadeUpAddress(role);
  }
  call.pointers[Role::alpha].address = MadeUpAddress(Role::alpha);
  call.pointers[Role::beta].address = MadeUpAddress(Role::beta);
  call.alpha = MakeScalar({1}, type::kF32);
  call.beta = MakeScalar({0}, type::kF32);
  call.workspace_set = true;
  return call;
}

}  // namespace gemmrepro
