#pragma once

#include "core/case/builder.h"
#include "proto/read/convert.h"

namespace gemmrepro {

// Where a program might have its operands: far apart, and fully aligned.
constexpr uint64_t AddressOf(Role role) { return (static_cast<uint64_t>(role) + 1) << 40; }

// A well-formed cublasLtMatmul with packed matrices, alpha 1 and beta 0, as a hook would see it.
inline Call LtCall(int64_t m, int64_t n, int64_t k, int input, int output, int64_t batch = 1) {
  Call call = CallOf(
      CallBuilder(Entry::cublasLtMatmul, {m, n, k, batch}, input).OutputType(output).Build());
  for (const auto& role : kRoles) {
    if (call.pointers[role.key]) call.pointers[role.key] = {.address = AddressOf(role.key)};
  }
  return call;
}

}  // namespace gemmrepro
