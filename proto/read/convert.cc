#include "proto/read/convert.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/call/geometry.h"
#include "proto/write/container.h"
#include "proto/write/encode.h"

namespace gemmrepro {
namespace {

Scalar ToScalar(const std::string& bits) {
  Scalar scalar;
  if (bits.size() > scalar.bytes.size()) throw Error("a scalar has {} bytes", bits.size());
  std::ranges::copy(bits, scalar.bytes.begin());
  scalar.size = bits.size();
  return scalar;
}

Pointer ToPointer(const pb::Buffer& buffer, Role role) {
  if (buffer.offset() >= 256) throw Error("the offset of {} is not below 256", InfoOf(role).label);
  return {.address = buffer.is_null() ? 0 : MadeUpAddress(role, buffer.offset()),
          .available = std::max<int64_t>(buffer.available(), 0),
          .memory = pb::Memory_IsValid(buffer.memory()) ? static_cast<Memory>(buffer.memory())
                                                        : Memory::kUnknown};
}

Role RoleNamed(const std::string& name) {
  if (const std::optional<Role> role = FindRole(name)) return *role;
  throw Error("it has a buffer \"{}\", which this version does not know",
              Printable(name.substr(0, 40)));
}

void ReadMatrix(const pb::Matrix& message, Matrix& matrix) {
  matrix = {.rows = message.has_rows() ? message.rows() : matrix.rows,
            .cols = message.has_cols() ? message.cols() : matrix.cols,
            .ld = message.ld(),
            .batch = message.has_batch() ? message.batch() : matrix.batch,
            .stride = message.stride(),
            .plane_offset = message.plane_offset(),
            .type = message.type(),
            .order = message.order(),
            .batch_mode = message.batch_mode(),
            .present = 1};
}

void ReadBuffers(const pb::Call& message, Call& call) {
  for (const pb::Buffer& buffer : message.buffers()) {
    const Role role = RoleNamed(buffer.role());
    call.pointers[role] = ToPointer(buffer, role);
    if (buffer.elements_size() == 0) continue;
    if (role > Role::d || std::cmp_greater(buffer.elements_size(), kMaxDescribedElements))
      throw Error("{} cannot have such a pointer array", InfoOf(role).label);
    call.elements[role].clear();
    for (const pb::Buffer& element : buffer.elements()) {
      if (element.elements_size() > 0) throw Error("{} has an array of arrays", InfoOf(role).label);
      call.elements[role].push_back(ToPointer(element, role));
    }
  }
  const PerRole<Pointer> apart = call.pointers;
  for (const pb::Buffer& buffer : message.buffers()) {
    if (buffer.alias_of().empty()) continue;
    const Pointer& base = apart[RoleNamed(buffer.alias_of())];
    if (!base || buffer.alias_distance() < 0 || buffer.alias_distance() > kMaxAliasDistance)
      throw Error("buffer \"{}\" is an alias of nothing", buffer.role());
    call.pointers[RoleNamed(buffer.role())].address = base.address + buffer.alias_distance();
  }
}

// A classic call states these once, whatever its layouts claim.
void MakeClassic(const pb::Call& message, Call& call) {
  const Form form = FormOf(call.entry);
  const bool by_array = TakesArrays(form);
  const int element = InfoOf(call.entry).element;
  call.matrices[Role::d] = call.matrices[Role::c];
  call.pointers[Role::d] = call.pointers[Role::c];
  call.elements[Role::d] = call.elements[Role::c];
  const int64_t batch = message.has_batch() ? message.batch() : 1;
  call.SetSize(message.m(), message.n(), message.k(), batch);
  const bool fits = InfoOf(call.entry).wide || IsGrouped(form) ||
                    std::ranges::all_of(call.matrices, [](const Matrix& x) {
                      return std::ranges::all_of(
                          std::array{x.rows, x.cols, x.ld, x.batch},
                          [](int64_t value) { return value == static_cast<int32_t>(value); });
                    });
  if (!fits) throw Error("{} takes 32-bit sizes", message.entry());
  if (form <= Form::kEx && batch != 1) throw Error("{} takes no batch", message.entry());
  // The oracle would honour what the call has no way to pass, and blame cuBLAS.
  for (const auto& setting : kSettings) {
    const bool passed = setting.key <= Setting::transb || setting.key == Setting::sm_count_target ||
                        setting.owner == Owner::kEmulation || setting.owner >= Owner::kHandle;
    if (!passed && call[setting.key] != setting.fallback)
      throw Error("{} takes no {}", message.entry(), setting.name);
  }
  for (const auto& role : kRoles) {
    if (role.owner != Owner::kArgument && call.pointers[role.key])
      throw Error("{} takes no {}", message.entry(), role.name);
  }
  for (const Matrix& x : call.matrices) {
    const bool typed = element < 0 || form == Form::kTyped || x.type == element;
    if (x.present == 0 || !typed || x.order != order::kCol || x.plane_offset != 0 ||
        x.batch_mode != static_cast<int>(by_array)) {
      throw Error("its matrices are not of a kind that {} takes", message.entry());
    }
  }
}

}  // namespace

std::optional<Role> FindRole(std::string_view name) {
  const auto* found = std::ranges::find(kRoles, name, &Attribute<Role>::name);
  return found == kRoles.end() ? std::nullopt : std::optional(found->key);
}

Algorithm ToAlgorithm(const pb::Algorithm& message) {
  Algorithm algorithm{.present = true, .has_bytes = message.raw().size() == sizeof(AlgorithmBytes)};
#define GEMMREPRO_GET_KNOB(name, ...) algorithm.config[Knob::name] = message.name();
  GEMMREPRO_KNOBS(GEMMREPRO_GET_KNOB)
  if (algorithm.has_bytes)
    std::memcpy(algorithm.bytes.data(), message.raw().data(), sizeof(AlgorithmBytes));
  return algorithm;
}

Call ToCall(const pb::Call& message) {
  const std::optional<Entry> entry = FindEntry(message.entry());
  if (!entry || !IsRecorded(*entry))
    throw Error("it calls \"{}\", which this version does not know",
                Printable(message.entry().substr(0, 60)));
  Call call;
  call.entry = *entry;
  call.null_handle = message.null_handle();
  if (!HasShape(*entry)) return call;
#define GEMMREPRO_GET_SETTING(name, ...) \
  call.settings[Setting::name] = message.has_##name() ? message.name() : call[Setting::name];
  GEMMREPRO_SETTINGS(GEMMREPRO_GET_SETTING)
  call.SetSize(message.m(), message.n(), message.k(), message.has_batch() ? message.batch() : 1);
  if (message.has_a()) ReadMatrix(message.a(), call.matrices[Role::a]);
  if (message.has_b()) ReadMatrix(message.b(), call.matrices[Role::b]);
  if (message.has_c()) ReadMatrix(message.c(), call.matrices[Role::c]);
  if (message.has_d()) ReadMatrix(message.d(), call.matrices[Role::d]);
  call.alpha = ToScalar(message.alpha());
  call.beta = ToScalar(message.beta());
  call.workspace_set = message.has_workspace_bytes();
  call.workspace_bytes = message.workspace_bytes();
  call.workspace_dropped = message.workspace_dropped();
  call.in_graph_capture = message.in_graph_capture();
  call.null_desc = message.null_desc();
  call.group_count = message.group_count();
  if (message.has_algorithm()) call.algorithm = ToAlgorithm(message.algorithm());
  if (message.groups_size() > (IsGrouped(FormOf(*entry)) ? kMaxGroups : 0))
    throw Error("it has too many groups");
  call.groups.reserve(message.groups_size());
  for (const pb::Group& g : message.groups()) {
    call.groups.push_back({g.m(), g.n(), g.k(), g.lda(), g.ldb(), g.ldc(), g.size(), g.transa(),
                           g.transb(), ToScalar(g.alpha()), ToScalar(g.beta())});
  }
  ReadBuffers(message, call);
  if (!IsLt(*entry)) MakeClassic(message, call);
  return call;
}

pb::Call ToMessage(const Call& call) { return Parsed<pb::Call>(EncodeCall(call)); }

pb::Algorithm ToMessage(const Algorithm& algorithm) {
  return Parsed<pb::Algorithm>(EncodeAlgorithm(algorithm));
}

pb::Algorithm ToMessage(const Config& config) {
  return ToMessage(Algorithm{.config = config, .present = true});
}

}  // namespace gemmrepro
