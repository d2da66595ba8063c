#include "replay/cli/rules_file.h"

#include <filesystem>

#include "core/base/error.h"
#include "core/base/file.h"
#include "replay/cli/console.h"
#include "replay/report/phrases.h"
#include "replay/search/rule_for_guard.h"

namespace gemmrepro {

void CheckRulesFile(const std::string& path) {
  if (std::filesystem::exists(path)) ReadGuardRules(path);
}

void AddRuleToFile(const std::string& path, const Bisected& found, const pb::Report& report,
                   const Call& call) {
  GuardRule made;
  try {
    made = RuleForGuard(found, call);
  } catch (const Error& error) {
    return Warn(Format("no rule was written: {}", error.what()));
  }
  std::string text = std::filesystem::exists(path) ? ReadRulesText(path) : "";
  const std::string rule = GuardRuleText(made);
  if (!Contains(text, rule)) {
    for (const GuardRule& other : ParseGuardRules(text)) {
      if (made.is_only_choice && other.is_only_choice &&
          other.AppliesTo(call, made.capability, made.first_version)) {
        return Warn(
            Format("no rule was written: the one on line {} of {} holds another algorithm for this "
                   "call. Remove it to have this one",
                   other.line, path));
      }
    }
    if (!text.empty()) text += text.ends_with('\n') ? "\n" : "\n\n";
    const std::string purpose = Failed(found.measured.baseline())
                                    ? OutcomeText(found.measured.baseline()) +
                                          ".\n# To cover more calls, drop conditions from `calls` "
                                          "or give ranges, as in k>=512"
                                    : "is right.\n# This rule changes its bits, so that a row has "
                                      "the same at every batch size";
    text += Format("# {} {}.\n{}", Printable(CallText(report.call())), purpose, rule);
    try {
      ParseGuardRules(text);
    } catch (const Error& error) {
      return Warn(
          Format("no rule was written, since {} could not take another: {}", path, error.what()));
    }
    WriteWholeFile(path, text);
  }
  Warn(Format("{} has the rule. Next: gemmrepro record --rules {} -- YOUR COMMAND", path,
              PathWord(path)));
}

}  // namespace gemmrepro
