#include "replay/diagnose/argument_rules.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/call/geometry.h"
#include "replay/diagnose/violations.h"

namespace gemmrepro {
namespace {

bool IsEmpty(const Call& part) { return part.m() == 0 || part.n() == 0 || part.batch() == 0; }

void CheckEnum(const Call& part, Setting setting, std::string_view would_do, Violations& found) {
  const auto& info = InfoOf(setting);
  if (FindWord(info.vocabulary, part[setting]) != nullptr) return;
  found.Invalid(info.name,
                Format("{} is {}, which cuBLAS does not define", info.name, part[setting]),
                std::string(would_do));
}

void CheckSizes(const Call& part, Violations& found) {
  for (const auto& [name, value] :
       {std::pair{"m", part.m()}, {"n", part.n()}, {"k", part.k()}, {"batch", part.batch()}}) {
    if (value < 0)
      found.Invalid(name, Format("{} is {}, and must not be negative", name, value),
                    Format("{} = 0 or more", name));
  }
  CheckEnum(part, Setting::transa, "CUBLAS_OP_N, _T or _C", found);
  CheckEnum(part, Setting::transb, "CUBLAS_OP_N, _T or _C", found);
}

void CheckLeadingDimension(const Call& part, Role role, Violations& found) {
  const Matrix& x = part.matrices[role];
  const bool lt = IsLt(part.entry);
  const int64_t least = std::max<int64_t>(MinimumLd(x), lt ? 0 : 1);
  if (x.present == 0 || x.ld >= least || (lt && role == Role::c && x.ld == 0)) return;
  // cuBLASLt never looks at the leading dimension of an input with one column.
  if (lt && role <= Role::b && x.order == order::kCol && x.cols == 1) return;
  const std::string name = LdName(part, role);
  const char* size = x.order == order::kRow ? "columns" : "rows";
  found.Invalid(
      name,
      Format("{} is {}, and must be at least {}, for the {} {} that {} is stored with", name, x.ld,
             least, x.order == order::kRow ? x.cols : x.rows, size, InfoOf(role).label),
      Format("{} = {}", name, least));
}

// Whether an element of one batch is also one of a later batch. They may interleave without that.
bool BatchesOverlap(const Matrix& x) {
  constexpr int64_t kMostCompared = 4096;
  const int64_t width = MinimumLd(x);
  const int64_t lines = x.order == order::kRow ? x.rows : x.cols;
  if (x.batch_mode != batch_mode::kStrided || x.order > order::kRow || width <= 0 || x.ld < width)
    return false;
  for (int64_t later = 1; later < std::min(x.batch, kMostCompared); ++later) {
    const int64_t distance = std::abs(Times(x.stride, later));
    const int64_t line = distance / x.ld;
    if (line >= lines || distance >= kHuge) break;
    if (distance % x.ld < width || (x.ld - distance % x.ld < width && line + 1 < lines))
      return true;
  }
  return false;
}

// The manual leaves the result undefined.
void CheckOutputStride(const Call& part, Violations& found) {
  const Matrix& d = part.matrices[Role::d];
  if (!IsGemm(part.entry) || !BatchesOverlap(d)) return;
  found.Invalid("stride",
                Format("the outputs of the batch overlap, since their stride is {}", d.stride),
                Format("a stride of {} for the output",
                       Times(d.ld, d.order == order::kRow ? d.rows : d.cols)));
}

void CheckPointers(const Call& part, Violations& found) {
  if (!IsGemm(part.entry)) return;
  for (const Role role :
       {Role::alpha, Role::beta, Role::a, Role::b, Role::c, Role::d, Role::bias, Role::aux}) {
    const bool is_scalar = role == Role::alpha || role == Role::beta;
    const bool unread =
        (IsEmpty(part) && !is_scalar) ||
        (role <= Role::b &&
         (part.k() == 0 || ScalarValue(part.alpha, part[Setting::scale_type]) == Complex{0}));
    if (part.pointers[role] || unread || IntendedUse(part, role) == Use::kUnused ||
        (role == Role::c && !IsLt(part.entry)))
      continue;
    const std::string_view label = ShownAs(part, role).label;
    found.Invalid(InfoOf(role).name, Format("{} is a null pointer", label),
                  Format("a pointer to {}", label));
  }
  const Pointer& workspace = part.pointers[Role::workspace];
  if (workspace.address % 256 != 0 && part.workspace_bytes > 0) {
    found.Misaligned("workspace",
                     Format("the workspace must be aligned to 256 bytes, and is {} past that",
                            workspace.address % 256),
                     "a pointer straight from cudaMalloc");
  }
  if (!workspace && part.workspace_bytes > 0 && IsLt(part.entry)) {
    found.Invalid(
        "workspace",
        Format("the workspace is null, yet is said to hold {}", ExactBytes(part.workspace_bytes)),
        "a size of 0, or real memory");
  }
  for (const Role role : kMatrixRoles) {
    const int bytes = InfoOf(InfoOf(ShapeOf(part, role).type).real).bits / 8;
    if (bytes <= 1 || IsPointerArray(part, role) || part.pointers[role].address % bytes == 0 ||
        (role == Role::c && InPlace(part)))
      continue;
    found.Misaligned(InfoOf(role).name,
                     Format("{} is not aligned to its {}-byte elements", InfoOf(role).label, bytes),
                     Format("an address that is a multiple of {}", bytes));
  }
}

void CheckLayouts(const Call& part, Violations& found) {
  if (part.null_desc)
    found.Invalid("desc", "the matmul descriptor is null", "one from cublasLtMatmulDescCreate");
  for (const Role role : kMatrixRoles) {
    const Matrix& x = part.matrices[role];
    const std::string_view label = InfoOf(role).label;
    if (x.present == 0) {
      if (role != Role::c)
        found.Invalid(InfoOf(role).name, Format("the layout of {} is null", label),
                      "one from cublasLtMatrixLayoutCreate");
      continue;
    }
    const auto [rows, cols] = part.ImpliedSize(role, part.m(), part.n(), part.k());
    if (x.rows != rows || x.cols != cols) {
      found.Invalid(InfoOf(role).name,
                    Format("{} is {} x {}, where the other layouts and the transposes need {} x {}",
                           label, x.rows, x.cols, rows, cols),
                    Format("{} rows and {} columns", rows, cols));
    }
    if (x.batch != part.batch()) {
      found.Invalid("batch", Format("{} has {} batches and D has {}", label, x.batch, part.batch()),
                    Format("a batch count of {} in every layout, and a stride of 0 to broadcast",
                           part.batch()));
    }
    if (FindWord(Vocabulary::kOrder, x.order) == nullptr)
      found.Invalid("order",
                    Format("the order of {} is {}, which cuBLAS does not define", label, x.order),
                    "CUBLASLT_ORDER_COL");
  }
  const Matrix c = ShapeOf(part, Role::c);
  const Matrix& d = part.matrices[Role::d];
  // Before 13.1, cuBLAS lets it pass, and it is harmless where C is not read.
  const bool matters = !found.accepted || UseOf(part, Role::c) != Use::kUnused;
  if (InPlace(part) && part.pointers[Role::d] && matters &&
      (c.ld != d.ld || c.type != d.type || c.order != d.order ||
       (c.stride != d.stride && d.batch > 1))) {
    found.Invalid("d", "C and D are the same memory with different layouts", "one layout for both");
  }
  if (part[Setting::transc] != op::kN)
    found.Unsupported("transc", "C cannot be transposed", "CUBLAS_OP_N");
  if (c.order != d.order)
    found.Unsupported("order", "C and D must have the same order",
                      Format("{} for both", NameOf(Vocabulary::kOrder, d.order)));
}

void CheckEpilogue(const Call& part, Violations& found) {
  CheckEnum(part, Setting::epilogue, "CUBLASLT_EPILOGUE_DEFAULT", found);
  CheckEnum(part, Setting::pointer_mode, "CUBLASLT_POINTER_MODE_HOST", found);
  const int64_t bits = part[Setting::epilogue];
  const Matrix& d = part.matrices[Role::d];
  if (bits != epilogue::kNone && bits < epilogue::kGradA &&
      (d.order == order::kRow || InfoOf(d.type).complex)) {
    found.Unsupported("epilogue", "bias, ReLU and GELU need a real, column-major D",
                      "the default epilogue, or the transposed product in column-major order");
  }
  if ((bits & epilogue::kAux) == 0) return;
  const int64_t multiple = (bits & (epilogue::kRelu | epilogue::kDRelu)) != 0 ? 128 : 8;
  const int64_t ld = part[Setting::aux_ld];
  if (ld < part.m() || ld % multiple != 0) {
    found.Invalid("aux_ld",
                  Format("aux_ld is {}, and must be a multiple of {} no less than m = {}", ld,
                         multiple, part.m()),
                  Format("aux_ld = {}", RoundUp(part.m(), multiple)));
  }
  if (part.batch() > 1 && part[Setting::aux_batch_stride] % multiple != 0) {
    found.Invalid(
        "aux_batch_stride", Format("aux_batch_stride must be a multiple of {}", multiple),
        Format("aux_batch_stride = {}", RoundUp(part[Setting::aux_batch_stride], multiple)));
  }
}

void CheckPart(const Call& part, int capability, Violations& found) {
  CheckSizes(part, found);
  for (const Role role : kMatrixRoles) {
    if (role != Role::c || IsLt(part.entry)) CheckLeadingDimension(part, role, found);
  }
  CheckOutputStride(part, found);
  CheckPointers(part, found);
  if (IsLt(part.entry)) {
    CheckLayouts(part, found);
    CheckEpilogue(part, found);
  }
  CheckTypes(part, capability, found);
}

}  // namespace

std::vector<pb::Violation> CheckArguments(const Call& call, int capability, bool accepted) {
  Violations found{.accepted = accepted};
  if (call.null_handle)
    found.Invalid("handle", "the handle is null",
                  Format("one from {}", IsLt(call.entry) ? "cublasLtCreate" : "cublasCreate"));
  if (!HasShape(call.entry)) return found.list;
  if (call.group_count < 0)
    found.Invalid("group_count",
                  Format("group_count is {}, and must not be negative", call.group_count),
                  "group_count = 0 or more");
  if (call[Setting::requested_algorithms] <= 0)
    found.Invalid("requested_algorithms", "the heuristic must be asked for at least one algorithm",
                  "a count of 1");
  if (IsGrouped(FormOf(call.entry)) && call[Setting::pointer_mode] != pointer_mode::kHost)
    found.Unsupported("pointer_mode", "a grouped call takes alpha and beta from the host only",
                      "CUBLAS_POINTER_MODE_HOST");
  int group = -1;
  AnyPart(call, [&](const Call& part) {
    ++group;
    const size_t before = found.list.size();
    CheckPart(part, capability, found);
    for (size_t i = before; !call.groups.empty() && i < found.list.size(); ++i) {
      found.list[i].set_rule(Format("in group {}, {}", group, found.list[i].rule()));
      found.list[i].set_fix(Format("{} in group {}", found.list[i].fix(), group));
    }
    constexpr size_t kEnough = 20;
    return found.list.size() >= kEnough ||
           std::ranges::count(found.list, pb::CAUSE_INVALID_ARGUMENTS, &pb::Violation::cause) > 0;
  });
  std::ranges::stable_sort(found.list, {}, &pb::Violation::cause);
  return found.list;
}

}  // namespace gemmrepro
