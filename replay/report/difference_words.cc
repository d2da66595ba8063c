#include "replay/report/difference_words.h"

#include <algorithm>

#include "core/base/alignment.h"
#include "proto/read/convert.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

// "groups[1].lda" is the field "lda" of the item "1" in the list "groups". "a.ld" has no list.
struct FieldPath {
  explicit FieldPath(std::string_view name) : field(name) {
    const size_t dot = name.find('.');
    if (dot == std::string_view::npos) return;
    field = name.substr(dot + 1);
    item = name.substr(0, dot);
    const size_t bracket = item.find('[');
    if (bracket == std::string_view::npos) return;
    list = item.substr(0, bracket);
    item = item.substr(bracket + 1, item.size() - bracket - 2);
  }

  std::string_view list;
  std::string_view item;
  std::string_view field;
};

std::string WithSpaces(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  std::ranges::replace(words, '.', ' ');
  return words;
}

std::string CallFieldName(std::string_view name) {
  const FieldPath path(name);
  if (path.list == "groups") return Format("{} of group {}", path.field, path.item);
  if (const std::optional<Role> role = FindRole(path.item)) {
    const std::string_view label = InfoOf(*role).label;
    if (path.field == "ld") return Format("ld{}", path.item);
    if (path.field == "offset") return Format("alignment of {}", label);
    if (path.field == "alias_of") return Format("{} lies in", label);
    if (path.field == "alias_distance") return Format("bytes from there to {}", label);
    return Format("{} of {}", WithSpaces(path.field), label);
  }
  if (name == "entry") return "function";
  if (name == "transa") return "transpose of A";
  if (name == "transb") return "transpose of B";
  if (name == "workspace_bytes") return "workspace";
  if (name == "sm_count_target") return "SM count target";
  if (name == "fast_accum") return "fast accumulation";
  return WithSpaces(name);
}

std::string CallFieldValue(std::string_view name, const std::string& value) {
  const std::optional<int64_t> number = ParseInteger(value);
  const FieldPath path(name);
  if (name == "entry") return SourceName(value);
  if (name == "batch" && value.empty()) return "1";
  if (name == "workspace_bytes") return number ? ExactBytes(*number) : "never set";
  if (path.field == "offset" && number) {
    const int alignment = AlignmentOf(*number);
    const bool is_told_by_alignment = *number == 0 || *number == alignment;
    return Count(alignment, "byte") +
           (is_told_by_alignment ? "" : Format(" ({} past {})", *number, kFullAlignment));
  }
  if (const std::optional<Role> role = FindRole(value); role && path.field == "alias_of")
    return std::string(InfoOf(*role).label);
  const auto* setting = std::ranges::find(kSettings, name, &Attribute<Setting>::name);
  if (setting == kSettings.end()) return value == "true" ? "yes" : value;
  if (value.empty()) return "the default";
  return number ? SettingText(setting->key, *number) : value;
}

}  // namespace

pb::Difference InPlainWords(pb::Difference difference) {
  const std::string name = difference.name();
  const bool is_of_call = difference.area() == "call";
  const FieldPath path(name);
  if (const std::optional<Role> role = FindRole(path.item);
      role && path.field.starts_with("elements[")) {
    difference.set_name(Format("pointer array of {}", InfoOf(*role).label));
    difference.set_first("differs; --json says how");
    difference.set_second(difference.first());
    return difference;
  }
  for (std::string* value : {difference.mutable_first(), difference.mutable_second()}) {
    if (is_of_call) *value = CallFieldValue(name, *value);
    if (value->empty()) *value = "(none)";
  }
  if (is_of_call) difference.set_name(CallFieldName(name));
  return difference;
}

std::string ArrowText(const std::string& first, const std::string& second) {
  return first == second ? first : Format("{}  ->  {}", first, second);
}

Section DifferencesIn(const std::string& area, const char* title, const pb::Report& report) {
  Section section{title};
  for (const pb::Difference& difference : report.differences()) {
    if (difference.area() != area) continue;
    const pb::Difference plain = InPlainWords(difference);
    const std::pair fact(plain.name(), ArrowText(plain.first(), plain.second()));
    if (section.facts.empty() || section.facts.back() != fact) section.facts.push_back(fact);
  }
  return section;
}

}  // namespace gemmrepro
