#include "capture/bundling/ledger.h"

#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace gemmrepro {

void RunLedger::Apply(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, ' ');
  if (words.size() < 4) return;
  const auto number = [&](size_t word) { return ParseInteger(words[word]).value_or(0); };
  if (words[0] == "fact") {
    int64_t& count = facts[std::string(line.substr(words[2].data() - line.data()))];
    count = Plus(count, number(1));
    return;
  }
  const auto signature = static_cast<uint64_t>(number(1));
  Written& bundle = bundles[signature];
  if (words[0] == "seen") {
    bundle.occurrences = Plus(bundle.occurrences, number(2));
    if (number(3) >= 0) bundle.ranks.insert(static_cast<int>(number(3)));
  } else if (words.size() == 5 && !Contains(words[4], "/")) {
    if (bundle.name.empty()) order.push_back(signature);
    bytes = Plus(bytes, Saturate(number(2)) - bundle.bytes);
    bundle.bytes = Saturate(number(2));
    bundle.recorder = number(3);
    bundle.name = words[4];
    bundle.done = words[0] == "done";
  }
}

std::string ClaimLine(uint64_t signature, int64_t bytes, uint64_t recorder, std::string_view name) {
  return Format("claim {} {} {} {}\n", static_cast<int64_t>(signature), bytes, recorder, name);
}

std::string DoneLine(uint64_t signature, int64_t bytes, uint64_t recorder, std::string_view name) {
  return Format("done {} {} {} {}\n", static_cast<int64_t>(signature), bytes, recorder, name);
}

std::string SeenLine(uint64_t signature, int64_t count, std::optional<int> rank) {
  return Format("seen {} {} {}\n", static_cast<int64_t>(signature), count, rank.value_or(-1));
}

std::string FactLine(int64_t count, uint64_t recorder, std::string_view key,
                     std::string_view value) {
  return Format("fact {} {} {} {}\n", count, recorder, key, Printable(value));
}

}  // namespace gemmrepro
