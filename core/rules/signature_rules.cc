// A bundle can describe more than a classic entry point can pass. The oracle would honour the rest,
// and blame cuBLAS for ignoring it.
#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/rules/violations.h"

namespace gemmrepro {
namespace {

bool FitsInt32(const Matrix& x) {
  return std::ranges::all_of(std::array{x.rows, x.cols, x.ld, x.batch},
                             [](int64_t value) { return std::in_range<int32_t>(value); });
}

bool IsOfKindTaken(const EntryInfo& entry, const Matrix& x) {
  const bool takes_any_type = entry.element < 0 || entry.form == Form::kTyped;
  const int mode = TakesArrays(entry.form) ? batch_mode::kPointerArray : batch_mode::kStrided;
  return x.present != 0 && (takes_any_type || x.type == entry.element) && x.order == order::kCol &&
         x.plane_offset == 0 && x.batch_mode == mode;
}

}  // namespace

void CheckSignature(const Call& call, Violations& found) {
  if (!IsClassicGemm(call.entry)) return;
  const EntryInfo& entry = InfoOf(call.entry);
  const auto takes_no = [&](std::string_view name) {
    found.Impossible(name, Format("{} takes no {}", entry.symbol, name));
  };
  if (!entry.wide && !IsGrouped(entry.form) && !std::ranges::all_of(call.matrices, FitsInt32))
    found.Impossible("entry", Format("{} takes 32-bit sizes", entry.symbol));
  if (IsUnbatched(entry.form) && call.batch() != 1) takes_no("batch");
  for (const auto& setting : kSettings) {
    if (call[setting.key] != setting.fallback && !IsTakenByClassic(setting.key))
      takes_no(setting.name);
  }
  for (const auto& role : kRoles) {
    if (role.owner != Owner::kArgument && call.pointers[role.key]) takes_no(role.name);
  }
  if (!std::ranges::all_of(call.matrices, [&](const Matrix& x) { return IsOfKindTaken(entry, x); }))
    found.Impossible("entry", Format("its matrices are not of a kind that {} takes", entry.symbol));
}

}  // namespace gemmrepro
