// Seeded Cases with every kind of irregularity that a program can have.
#pragma once

#include <random>

#include "core/call/geometry.h"
#include "core/case/builder.h"

namespace gemmrepro {

class RandomCases {
 public:
  explicit RandomCases(uint32_t seed) : random_(seed) {}

  int64_t Between(int64_t least, int64_t most) { return least + random_() % (most - least + 1); }
  bool OneIn(int chances) { return random_() % chances == 0; }
  template <class Value>
  Value Among(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }
  Role AnyMatrix() { return Among({Role::a, Role::b, Role::c, Role::d}); }

  Case Next() {
    const Entry entry = Among({Entry::cublasLtMatmul, Entry::cublasLtMatmul, Entry::cublasGemmEx,
                               Entry::cublasGemmStridedBatchedEx, Entry::cublasGemmBatchedEx});
    const Size size{Between(1, 40), Between(1, 40), Between(1, 40),
                    IsUnbatched(FormOf(entry)) ? 1 : Between(1, 3)};
    CallBuilder builder(entry, size, Among({type::kF16, type::kF32, type::kF64}));
    builder.Transposes(Among({op::kN, op::kT, op::kC}), Among({op::kN, op::kT}));
    if (OneIn(2)) builder.Workspace(Between(1, 4096));
    if (IsLt(entry) && OneIn(2))
      builder.Set(Setting::epilogue,
                  epilogue::kBias | (OneIn(2) ? epilogue::kGelu | epilogue::kAux : 0));
    Call call = CallOf(builder.Build());
    if (OneIn(2)) call.beta = call.alpha;
    VaryLayouts(call);
    VaryMemory(call);
    return CaseOf(call);
  }

 private:
  void VaryLayouts(Call& call) {
    for (const Role role : {Role::a, Role::b, Role::c}) {
      Matrix& x = call.matrices[role];
      if (OneIn(2)) x.ld = std::max<int64_t>(x.ld + Between(-2, 9), 1);
      if (x.stride != 0) x.stride = Among<int64_t>({x.ld * x.cols, x.ld * x.cols + 5, 3, 0});
    }
    call.matrices[Role::d] = call.matrices[Role::c];
  }

  // A real address, with an allocation that is unknown, exact, ample, short or not CUDA's.
  Pointer AnyPointer(int64_t needed) {
    next_address_ += 1 << 24;
    const uint64_t address = next_address_ + Among({0, 0, 8, 16, 40});
    if (OneIn(12)) return {.address = address, .memory = Memory::kNotCuda};
    return {address, Among<int64_t>({0, needed, needed, needed + 999, needed / 2 + 1}),
            Memory::kDevice};
  }

  void VaryMemory(Call& call) {
    for (const auto& role : kRoles) {
      if (call.pointers[role.key] && !IsAlphaOrBeta(role.key))
        call.pointers[role.key] = AnyPointer(ExtentOf(call, role.key).high);
    }
    for (const Role role : {Role::a, Role::b, Role::c}) {
      for (int64_t i = 0; IsPointerArray(call, role) && i < call.batch(); ++i)
        call.elements[role].push_back(AnyPointer(ExtentOf(call.matrices[role]).high));
    }
    if (OneIn(3)) {
      call.pointers[Role::a] = {AnyPointer(0).address, 1 << 20, Memory::kDevice};
      call.pointers[Role::b] = call.pointers[Role::a];
      call.pointers[Role::b].address += Among({0, 8});
    }
    if (!IsLt(call.entry) || OneIn(2)) call.pointers[Role::d] = call.pointers[Role::c];
    call.elements[Role::d] = call.elements[Role::c];
  }

  std::mt19937 random_;
  uint64_t next_address_ = 0;
};

}  // namespace gemmrepro
