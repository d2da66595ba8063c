// One line of cuBLASLt's log.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "replay/exchange/import/draft.h"
#include "replay/exchange/import/passage.h"

namespace gemmrepro {

// One "key=value" of cuBLASLt's log. The end of "group=[...]" is a field with no key.
struct LogField {
  std::string_view group;
  std::string_view key;
  std::string_view value;
};
using LogFields = std::vector<LogField>;

// Leaves out a last value that a cut may have shortened.
void SplitLogFields(Passage passage, LogFields& fields);
std::optional<std::string_view> FindField(const LogFields& fields, std::string_view key,
                                          std::string_view group = {});
// Equal for lines that differ only in addresses beyond their alignment.
uint64_t FingerprintOf(const LogFields& fields);
// These throw Error, with the reason for a refusal.
Matrix ReadLogLayout(const LogFields& fields, std::string_view group);
void ReadLogAttributes(const LogFields& fields, std::string_view group, Draft& draft);
// The matrices' addresses, the workspace, the algorithm and beta.
void ReadLogArguments(const LogFields& fields, Draft& draft);

}  // namespace gemmrepro
