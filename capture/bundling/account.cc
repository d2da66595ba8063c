#include "capture/bundling/account.h"

#include <utility>

#include "capture/options/options.h"
#include "core/base/text.h"

namespace gemmrepro {
namespace {

std::string LossText(Counter reason, int64_t count) {
  const std::string bundles = Count(count, "bundle");
  switch (reason) {
    case Counter::kOverMaxBundles:
      return Format("{} not written: the run reached --max-bundles", bundles);
    case Counter::kOverMaxBytes:
      return Format("{} not written: the run reached --max-bytes", bundles);
    case Counter::kOverPackLimit:
      return Format("{} not stored: a run's packs hold {}", Count(count, "call"),
                    Digits(kMostPackedCalls));
    case Counter::kUnwritable:
      return Format("{} not written: writing failed", bundles);
    default:
      return Format("{} lost: deleted while the program ran", bundles);
  }
}

}  // namespace

void Account::See(const Occurrences& tally, std::optional<int> rank, bool fatal) {
  Finding& finding = findings_[tally.signature];
  finding.trigger = tally.trigger;
  finding.occurrences = Plus(finding.occurrences, tally.count);
  finding.recoveries = Plus(finding.recoveries, tally.recoveries);
  finding.fatal |= fatal;
  if (rank) finding.ranks.insert(*rank);
}

void Account::Add(Counter counter, int64_t count) {
  counts_[static_cast<size_t>(counter)] = Plus((*this)[counter], count);
}

void Account::Add(const Counters& counters) {
  for (size_t i = 0; i < kCounters; ++i)
    Add(static_cast<Counter>(i), counters[static_cast<Counter>(i)]);
}

void Account::Note(std::string_view key, std::string_view value, int64_t count) {
  int64_t& total = facts_[std::string(key)][Printable(value)];
  total = Plus(total, count);
}

Account::Facts Account::Noted(const std::string& key) const {
  return facts_.contains(key) ? facts_.at(key) : Facts();
}

void Account::AddLines(std::string_view lines) {
  // A last line with no end is still being written.
  for (const std::string_view line : Split(lines.substr(0, lines.rfind('\n') + 1), '\n')) {
    const std::vector<std::string_view> words = Split(line, ' ');
    const auto number = [&](size_t word) { return ParseInteger(words[word]).value_or(0); };
    if (words.size() == 6 && words[0] == "seen") {
      See({static_cast<uint64_t>(number(1)), static_cast<unsigned>(number(2)), number(3)},
          number(5) >= 0 ? std::optional<int>(number(5)) : std::nullopt, number(4) != 0);
    } else if (words.size() == 3 && words[0] == "recovered") {
      if (const auto found = findings_.find(number(1)); found != findings_.end())
        found->second.recoveries = Plus(found->second.recoveries, number(2));
    } else if (words.size() == 3 && words[0] == "count") {
      if (static_cast<size_t>(number(1)) < kCounters)
        Add(static_cast<Counter>(number(1)), number(2));
    } else if (words.size() >= 4 && words[0] == "fact") {
      Note(words[2], line.substr(words[3].data() - line.data()), number(1));
    }
  }
}

std::string Account::Lines() const {
  std::string lines;
  for (const auto& [signature, finding] : findings_) {
    // The first rank's line carries the whole count.
    int64_t count = finding.occurrences;
    for (const int rank : finding.ranks.empty() ? std::set{-1} : finding.ranks) {
      lines += Format("seen {} {} {} {:d} {}\n", static_cast<int64_t>(signature), finding.trigger,
                      std::exchange(count, 0), finding.fatal, rank);
    }
    if (finding.recoveries > 0)
      lines += Format("recovered {} {}\n", static_cast<int64_t>(signature), finding.recoveries);
  }
  for (size_t i = 0; i < kCounters; ++i) {
    if (counts_[i] != 0) lines += Format("count {} {}\n", i, counts_[i]);
  }
  for (const auto& [key, facts] : facts_) {
    for (const auto& [value, count] : facts) lines += Format("fact {} {} {}\n", count, key, value);
  }
  return lines;
}

std::vector<Loss> LossesOf(const Account& account) {
  std::vector<Loss> losses;
  for (const Counter reason : kLosses) {
    if (account[reason] > 0)
      losses.push_back({reason, account[reason], LossText(reason, account[reason])});
  }
  return losses;
}

}  // namespace gemmrepro
