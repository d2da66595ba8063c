#include "core/call/spec.h"

#include <cstring>

#include "core/call/number.h"

namespace gemmrepro {

std::string ConfigText(const Config& config) {
  std::vector<std::string> parts;
  for (const auto& knob : kKnobs) {
    const int32_t value = config[knob.key];
    if (knob.key == Knob::id || value > (knob.key == Knob::split_k ? 1 : 0))
      parts.push_back(Format("{} {}", knob.label, NameOf(knob.vocabulary, value)));
  }
  return Join(parts, ", ");
}

std::optional<Complex> ScalarValue(const Scalar& scalar, int64_t scale_type) {
  const TypeInfo info = InfoOf(scale_type);
  if (info.precision == 0 || scalar.size != info.bits / 8) return std::nullopt;
  const auto* bytes = reinterpret_cast<const char*>(scalar.bytes.data());
  return Complex{Load(bytes, info.real),
                 info.complex ? Load(bytes + scalar.size / 2, info.real) : 0};
}

Scalar MakeScalar(Complex value, int64_t scale_type) {
  const TypeInfo info = InfoOf(scale_type);
  Scalar scalar;
  if (info.precision == 0) return scalar;
  scalar.size = static_cast<uint8_t>(info.bits / 8);
  auto* bytes = reinterpret_cast<char*>(scalar.bytes.data());
  Store(bytes, info.real, value.re);
  if (info.complex) Store(bytes + scalar.size / 2, info.real, value.im);
  return scalar;
}

Scalar ReadScalar(const void* source, int64_t scale_type) {
  Scalar scalar;
  scalar.size = static_cast<uint8_t>(InfoOf(scale_type).bits / 8);
  std::memcpy(scalar.bytes.data(), source, scalar.size);
  return scalar;
}

}  // namespace gemmrepro
