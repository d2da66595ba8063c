// Between the schema's messages and the plain records that core computes with.
#pragma once

#include <optional>
#include <string_view>

#include "core/call/call.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// Throws Error for a message that cannot be a call. The addresses are made up: they have the
// recorded offsets and aliasing, and point to nothing.
Call ToCall(const pb::Call& message);
pb::Call ToMessage(const Call& call);
Algorithm ToAlgorithm(const pb::Algorithm& message);
pb::Algorithm ToMessage(const Algorithm& algorithm);
pb::Algorithm ToMessage(const Config& config);

std::optional<Role> FindRole(std::string_view name);
// The made-up address of a buffer that is no other's alias.
constexpr uint64_t MadeUpAddress(Role role, uint64_t offset = 0) {
  return (static_cast<uint64_t>(role) + 1) << 52 | offset;
}

template <class Message>
Message Parsed(const std::string& bytes) {
  Message message;
  message.ParseFromString(bytes);
  return message;
}

}  // namespace gemmrepro
