#include "proto/read/stored_operands.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/call/placement.h"
#include "core/case/edits.h"

namespace gemmrepro {
namespace {

// zstd cannot shrink anything further than this.
constexpr int64_t kMostCompression = 40'000;

int64_t CheckedBytes(const Bundle& bundle, const std::vector<Call>& parts) {
  bundle.RequireWhole();
  int64_t stored = 0;
  for (const pb::Operand& operand : bundle.manifest().operands())
    stored = Plus(stored, operand.bytes());
  if (stored > Times(bundle.file().Size(), kMostCompression))
    throw Error("{}: the bundle is too short for the {} of operands that it claims", bundle.name(),
                RoundBytes(stored));
  return Operands::BytesFor(parts);
}

bool SameInputs(const std::vector<Call>& a, const std::vector<Call>& b) {
  return std::ranges::equal(a, b, [](const Call& x, const Call& y) {
    return std::ranges::all_of(kRoles, [&](const auto& role) {
      if (!HoldsData(y, role.key) || UseOf(y, role.key) != Use::kInput) return true;
      return HoldsData(x, role.key) && x.Transposed(role.key) == y.Transposed(role.key) &&
             Packed(ShapeOf(x, role.key)) == Packed(ShapeOf(y, role.key));
    });
  });
}

}  // namespace

StoredOperands::StoredOperands(const Bundle& bundle)
    : parts_(PartsOf(CallOf(bundle.calls(), static_cast<int>(bundle.manifest().subject())))),
      block_(CheckedBytes(bundle, parts_)),
      operands_(parts_, block_.data()) {
  bundle.ReadOperands(operands_);
}

const Operands* StoredOperands::InputsFor(const Case& subject) {
  std::vector<Call> parts = PartsOf(CallOf(WithKnownScalars(subject)));
  if (SameInputs(parts_, parts)) return &operands_;
  if (crop_ && SameInputs(crop_->parts, parts)) return &crop_->operands;
  const int64_t bytes = Operands::BytesFor(parts);
  if (parts.size() != parts_.size() || bytes > 2 * block_.size()) return nullptr;
  // The old one is freed last, so that the new one cannot be mistaken for it by its address.
  std::unique_ptr<Crop> crop(new Crop{std::move(parts), HostBlock(bytes), {}});
  crop->operands = Operands(crop->parts, crop->block.data());
  if (!CropInputs(parts_, operands_, crop->parts, crop->operands)) return nullptr;
  crop_ = std::move(crop);
  return &crop_->operands;
}

}  // namespace gemmrepro
