// How plain structs get into the protocol's messages, and out again.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "core/case/case.h"
#include "replay/protocol/protocol.pb.h"

namespace gemmrepro {

// Both ends are the same binary, so plain structs travel as their bytes.
template <class Value>
std::string BytesOfArray(const Value* values, size_t count) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return count == 0 ? ""
                    : std::string(reinterpret_cast<const char*>(values), count * sizeof(Value));
}

template <class Value>
std::string BytesOfArray(const std::vector<Value>& values) {
  return BytesOfArray(values.data(), values.size());
}

template <class Value>
std::vector<Value> ArrayFrom(const std::string& bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  if (!values.empty()) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

pb::PackedCase PackCase(const Case& subject);
Case UnpackCase(const pb::PackedCase& packed);

}  // namespace gemmrepro
