#include "core/call/call.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/arithmetic.h"
#include "core/call/number.h"
#include "core/call/placement.h"

namespace gemmrepro {
namespace {

constexpr BufferId kUnreadBuffer = UINT32_MAX;

// Gives a part its stretch of one of the call's pointer arrays.
void SliceArray(const Call& call, Role role, int64_t first, int64_t size, Call& part) {
  if (part.pointers[role]) part.pointers[role].address += Times(first, sizeof(void*));
  part.pointers[role].available = 0;
  const std::vector<Pointer>& all = call.elements[role];
  if (size > 0 && Plus(first, size) <= std::ssize(all))
    part.elements[role].assign(all.begin() + first, all.begin() + first + size);
}

void SetShape(const Group& group, Call& part) {
  part.group_count = 0;
  part.SetSize(group.m, group.n, group.k, group.size);
  part.matrices[Role::a].ld = group.lda;
  part.matrices[Role::b].ld = group.ldb;
  part.matrices[Role::c].ld = group.ldc;
  part.matrices[Role::d].ld = IsLt(part.entry) ? group.ldd : group.ldc;
}

void NarrowToClassicGroup(const Call& call, const Group& group, int64_t first, Call& part) {
  part.settings[Setting::transa] = group.transa;
  part.settings[Setting::transb] = group.transb;
  SetShape(group, part);
  part.alpha = group.alpha;
  part.beta = group.beta;
  for (const Role role : kMatrixRoles) SliceArray(call, role, first, group.size, part);
}

// A to D stay arrays of one pointer. All else that the call has for each group becomes a plain
// operand of the part.
void NarrowToLtGroup(const Call& call, const Group& group, int64_t index, Call& part) {
  SetShape(group, part);
  if (IsEmptyLtGroup(part)) {
    // Nothing looks at the layouts of a group with no output, such as an expert with no tokens.
    for (Matrix& x : part.matrices) x.ld = std::max(x.ld, MinimumLd(x));
  } else if (group.misfit) {
    part.matrices[group.misfit.role].rows = group.misfit.rows;
    part.matrices[group.misfit.role].cols = group.misfit.cols;
  }
  for (const Role role : kArrayRoles) {
    if (!IsMatrix(role) && !IsPointerArray(call, role)) continue;
    SliceArray(call, role, index, 1, part);
    if (IsMatrix(role) || !call.pointers[role]) continue;
    // One that was not read is taken to be sound and aligned.
    part.pointers[role] = part.elements[role].empty() ? Pointer{.buffer = kUnreadBuffer}
                                                      : part.elements[role].front();
  }
  if (IsPointerArray(call, Role::alpha)) part.alpha = group.alpha;
  if (IsPointerArray(call, Role::beta)) part.beta = group.beta;
  for (const Setting stride :
       {Setting::alpha_batch_stride, Setting::beta_batch_stride, Setting::bias_batch_stride})
    part.settings[stride] = 0;
  // Two arrays may hold the same matrices.
  if (!part.elements[Role::d].empty() && !part.elements[Role::c].empty() &&
      part.elements[Role::c].front().IsAt(part.elements[Role::d].front()))
    part.pointers[Role::c] = part.pointers[Role::d];
}

class Hasher {
 public:
  template <class... Values>
  void Add(Values... values) {
    ((hash_ = (std::rotl(hash_, 29) + static_cast<uint64_t>(values) + 1) * 0x9E3779B97F4A7C15),
     ...);
  }

  void AddScalar(const Scalar& scalar, int64_t scale_type) {
    const std::optional<Complex> value = ScalarValue(scalar, scale_type);
    Add(value == Complex{0}, value == Complex{1});
  }

  uint64_t hash() const { return Mix(hash_); }

 private:
  uint64_t hash_ = 0;
};

}  // namespace

bool AnyPart(const Call& call, const std::function<bool(const Call&)>& holds) {
  if (!IsGrouped(call)) return holds(call);
  const auto narrow = IsLt(call.entry) ? NarrowToLtGroup : NarrowToClassicGroup;
  Call part;  // One for all groups, so that its arrays are allocated once.
  int64_t first = 0;
  for (const Group& group : call.groups) {
    static_cast<CallRecord&>(part) = call;
    for (std::vector<Pointer>& array : part.elements) array.clear();
    narrow(call, group, first, part);
    if (holds(part)) return true;
    first = Plus(first, std::max<int64_t>(group.size, 0));
  }
  return false;
}

std::vector<Call> PartsOf(const Call& call) {
  std::vector<Call> parts;
  parts.reserve(call.groups.size());
  AnyPart(call, [&](const Call& part) {
    parts.push_back(part);
    return false;
  });
  return parts;
}

uint64_t SignatureOf(const Call& call) {
  Hasher hasher;
  for (const char letter : InfoOf(call.entry).symbol) hasher.Add(letter);
  hasher.Add(call.workspace_set, call.workspace_bytes, call.group_count, call.null_handle,
             call.null_desc, InPlace(call));
  // Signatures are part of the names of released bundles. So what the first release lacked counts
  // only where it holds, or is not at its default.
  if (call.in_graph_capture) hasher.Add(call.in_graph_capture);
  if (OverwrittenFactor(call)) hasher.Add(Role::d);
  const auto newer = call.settings.begin() + static_cast<size_t>(Setting::batch_invariance);
  std::for_each(call.settings.begin(), newer, [&](int64_t value) { hasher.Add(value); });
  if (!std::equal(newer, call.settings.end(),
                  kDefaultSettings.begin() + (newer - call.settings.begin())))
    std::for_each(newer, call.settings.end(), [&](int64_t value) { hasher.Add(value); });
  for (const int32_t value : call.algorithm.config) hasher.Add(value);
  for (const Matrix& x : call.matrices) {
    hasher.Add(x.rows, x.cols, x.ld, x.batch, x.stride, x.plane_offset, x.type, x.order,
               x.batch_mode);
  }
  for (const auto& role : kRoles) {
    const Pointer& pointer = call.pointers[role.key];
    if (!pointer || UseOf(call, role.key) == Use::kHost) continue;
    hasher.Add(role.key,
               std::min(AlignmentOf(pointer.address),
                        role.key == Role::workspace ? kFullAlignment : kVectorAlignment),
               IsOutOfBounds(call, role.key));
  }
  hasher.AddScalar(call.alpha, call[Setting::scale_type]);
  hasher.AddScalar(call.beta, call[Setting::scale_type]);
  for (const Group& g : call.groups) {
    hasher.Add(g.m, g.n, g.k, g.lda, g.ldb, g.ldc, g.size, g.transa, g.transb);
    hasher.AddScalar(g.beta, call[Setting::scale_type]);
    if (IsLt(call.entry)) hasher.Add(g.ldd, g.misfit.role, g.misfit.rows, g.misfit.cols);
  }
  return hasher.hash();
}

}  // namespace gemmrepro
