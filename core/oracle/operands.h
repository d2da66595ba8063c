#pragma once

#include <span>
#include <vector>

#include "core/oracle/judge.h"
#include "core/oracle/setup.h"

namespace gemmrepro {

struct OperandSlot {
  int64_t part = 0;
  Role role{};
  bool output = false;
  int64_t bytes = 0;
};

// The operands that a call has, in the order in which a bundle stores them: inputs first.
std::vector<OperandSlot> SlotsOf(const Call& call);

// An input as it was before the call, or an output as it was after, with no padding.
struct OperandData {
  int64_t part = 0;
  Role role{};
  bool output = false;
  std::span<char> bytes;
};

// All the operands of a call, laid out in host memory that the caller owns.
class Operands {
 public:
  static int64_t BytesFor(const std::vector<Call>& parts);

  Operands() = default;
  Operands(const std::vector<Call>& parts, char* block);

  const std::vector<OperandData>& list() const { return list_; }
  const OperandData* Find(int64_t part, Role role) const;
  Views ViewsOf(const std::vector<Call>& parts, int64_t part) const;

 private:
  std::vector<OperandData> list_;
  std::vector<PerRole<int32_t>> places_;  // In `list_`, plus one.
};

// Judges real outputs against real inputs, on the host.
Judgement JudgeOnHost(const std::vector<Call>& parts, const Operands& operands,
                      const JudgeOptions& options = {});
// Fills the inputs of `to` from the top left corners of those of `from`, whatever their transposes.
// False if one is missing there, smaller, or of another type.
bool CropInputs(const std::vector<Call>& from_parts, const Operands& from,
                const std::vector<Call>& to_parts, const Operands& to);
// The first reason among the parts.
std::string WhyNotJudged(const std::vector<Call>& parts, Data data);

}  // namespace gemmrepro
