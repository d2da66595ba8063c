#include "core/call/classic.h"

#include <algorithm>
#include <cstring>

namespace gemmrepro {
namespace {

struct MatrixArgs {
  Role role;
  Arg pointer, type, ld, stride;
};

constexpr std::array kMatrixArgs = {
    MatrixArgs{Role::a, Arg::kA, Arg::kAType, Arg::kLda, Arg::kStrideA},
    MatrixArgs{Role::b, Arg::kB, Arg::kBType, Arg::kLdb, Arg::kStrideB},
    MatrixArgs{Role::c, Arg::kC, Arg::kCType, Arg::kLdc, Arg::kStrideC}};

constexpr auto kGroupSizes =
    std::to_array<std::pair<Arg, int64_t Group::*>>({{Arg::kM, &Group::m},
                                                     {Arg::kN, &Group::n},
                                                     {Arg::kK, &Group::k},
                                                     {Arg::kLda, &Group::lda},
                                                     {Arg::kLdb, &Group::ldb},
                                                     {Arg::kLdc, &Group::ldc},
                                                     {Arg::kBatch, &Group::size}});
constexpr auto kGroupOperations = std::to_array<std::pair<Arg, int32_t Group::*>>(
    {{Arg::kTransA, &Group::transa}, {Arg::kTransB, &Group::transb}});
constexpr auto kGroupScalars = std::to_array<std::pair<Arg, Scalar Group::*>>(
    {{Arg::kAlpha, &Group::alpha}, {Arg::kBeta, &Group::beta}});

int ComputeTypeOf(int element) {
  const int real = InfoOf(element).real;
  return real == type::kF16 ? compute::k16F : real == type::kF64 ? compute::k64F : compute::k32F;
}

// Returns how many products the groups hold in all.
int64_t ReadGroups(const Arguments& arguments, Call& call) {
  call.group_count = arguments[Arg::kGroupCount];
  const bool readable =
      std::ranges::all_of(kGroupSizes,
                          [&](const auto& field) { return arguments[field.first] != 0; }) &&
      arguments[Arg::kTransA] != 0 && arguments[Arg::kTransB] != 0;
  if (!readable || call.group_count <= 0 || call.group_count > kMaxGroups) return 0;
  call.groups.resize(call.group_count);
  const int64_t scale_type = call[Setting::scale_type];
  int64_t total = 0;
  for (int64_t i = 0; i < call.group_count; ++i) {
    Group& group = call.groups[i];
    for (const auto& [arg, field] : kGroupSizes) {
      group.*field = InfoOf(call.entry).wide ? arguments.As<const int64_t*>(arg)[i]
                                             : arguments.As<const int*>(arg)[i];
    }
    for (const auto& [arg, field] : kGroupOperations)
      group.*field = arguments.As<const int*>(arg)[i];
    for (const auto& [arg, field] : kGroupScalars) {
      if (arguments[arg] == 0 || call[Setting::pointer_mode] != pointer_mode::kHost) continue;
      group.*field =
          ReadScalar(arguments.As<const char*>(arg) + i * InfoOf(scale_type).bits / 8, scale_type);
    }
    total += std::clamp<int64_t>(group.size, 0, INT32_MAX);
  }
  return total;
}

}  // namespace

void DescribeClassic(const Arguments& arguments, Call& call) {
  const EntryInfo& info = InfoOf(call.entry);
  const Form form = info.form;
  const bool by_array = TakesArrays(form);
  for (const MatrixArgs& args : kMatrixArgs) {
    Matrix& matrix = call.matrices[args.role];
    matrix.present = 1;
    matrix.type =
        info.element < 0 || form == Form::kTyped ? arguments.As<int>(args.type) : info.element;
    matrix.ld = IsGrouped(form) ? 0 : arguments[args.ld];
    matrix.stride = arguments[args.stride];
    matrix.batch_mode = by_array ? batch_mode::kPointerArray : batch_mode::kStrided;
    call.pointers[args.role].address = arguments[args.pointer];
  }
  call.matrices[Role::d] = call.matrices[Role::c];
  call.pointers[Role::d] = call.pointers[Role::c];
  call.pointers[Role::alpha].address = arguments[Arg::kAlpha];
  call.pointers[Role::beta].address = arguments[Arg::kBeta];
  Settings& settings = call.settings;
  settings[Setting::compute_type] =
      info.element < 0 ? arguments[Arg::kComputeType] : ComputeTypeOf(info.element);
  settings[Setting::scale_type] =
      info.element < 0 ? ImpliedScaleType(arguments[Arg::kComputeType], arguments[Arg::kCType])
                       : info.element;
  if (IsGrouped(form)) return call.SetSize(0, 0, 0, ReadGroups(arguments, call));
  if (info.element < 0) settings[Setting::gemm_algo] = arguments[Arg::kGemmAlgo];
  settings[Setting::transa] = arguments[Arg::kTransA];
  settings[Setting::transb] = arguments[Arg::kTransB];
  call.SetSize(arguments[Arg::kM], arguments[Arg::kN], arguments[Arg::kK],
               IsUnbatched(form) ? 1 : arguments[Arg::kBatch]);
}

ClassicArguments::ClassicArguments(const Call& call) : call_(call) {
  if (call.groups.empty()) return;
  const auto add = [&](Arg arg, size_t size, const auto& bytes_of) {
    std::vector<uint8_t> array(size * call.groups.size() + sizeof(Scalar));
    for (size_t i = 0; i < call.groups.size(); ++i)
      std::memcpy(&array[i * size], bytes_of(call.groups[i]), size);
    arrays_.emplace_back(arg, std::move(array));
  };
  for (const auto& field : kGroupSizes) {
    add(field.first, InfoOf(call.entry).wide ? 8 : 4,
        [&](const Group& group) { return &(group.*field.second); });
  }
  for (const auto& field : kGroupOperations)
    add(field.first, 4, [&](const Group& group) { return &(group.*field.second); });
  for (const auto& field : kGroupScalars) {
    if (!call.pointers[field.first == Arg::kAlpha ? Role::alpha : Role::beta]) continue;
    add(field.first, InfoOf(call[Setting::scale_type]).bits / 8,
        [&](const Group& group) { return (group.*field.second).bytes.data(); });
  }
}

void ClassicArguments::Fill(Arguments& arguments) const {
  for (const MatrixArgs& args : kMatrixArgs) {
    arguments[args.type] = call_.matrices[args.role].type;
    arguments[args.ld] = call_.matrices[args.role].ld;
    arguments[args.stride] = call_.matrices[args.role].stride;
  }
  arguments[Arg::kTransA] = call_[Setting::transa];
  arguments[Arg::kTransB] = call_[Setting::transb];
  arguments[Arg::kM] = call_.m();
  arguments[Arg::kN] = call_.n();
  arguments[Arg::kK] = call_.k();
  arguments[Arg::kBatch] = call_.batch();
  arguments[Arg::kComputeType] = call_[Setting::compute_type];
  arguments[Arg::kGemmAlgo] = call_[Setting::gemm_algo];
  if (!IsGrouped(FormOf(call_.entry))) return;
  // No number from a bundle may end up where an array's address belongs.
  for (const auto& field : kGroupSizes) arguments[field.first] = 0;
  for (const auto& field : kGroupOperations) arguments[field.first] = 0;
  arguments[Arg::kGroupCount] = call_.groups.empty() ? call_.group_count : std::ssize(call_.groups);
  for (const auto& [arg, array] : arrays_) arguments.Set(arg, array.data());
}

}  // namespace gemmrepro
