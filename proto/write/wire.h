#pragma once

#include <optional>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "core/base/text.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {

// Builds one message by proto3's rules: a field with no presence is left out at its default.
class Wire {
 public:
  template <class Integer>
  Wire& Number(unsigned field, Integer value) {
    return static_cast<int64_t>(value) == 0 ? *this : Present(field, static_cast<int64_t>(value));
  }

  Wire& Present(unsigned field, std::optional<int64_t> value) {
    if (value) protozero::pbf_writer(bytes_).add_int64(field, *value);
    return *this;
  }

  Wire& Real(unsigned field, double value) {
    protozero::pbf_writer(bytes_).add_double(field, value);
    return *this;
  }

  Wire& Fixed(unsigned field, uint32_t value) {
    protozero::pbf_writer(bytes_).add_fixed32(field, value);
    return *this;
  }

  Wire& Message(unsigned field, std::string_view bytes) {
    protozero::pbf_writer(bytes_).add_bytes(field, bytes.data(), bytes.size());
    return *this;
  }

  Wire& Bytes(unsigned field, std::string_view bytes) {
    return bytes.empty() ? *this : Message(field, bytes);
  }
  // Parsers refuse a string that is not UTF-8.
  Wire& Text(unsigned field, std::string_view text) { return Bytes(field, Printable(text)); }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

template <class Value>
std::optional<int64_t> When(bool condition, Value value) {
  return condition ? std::optional<int64_t>(value) : std::nullopt;
}

}  // namespace gemmrepro
