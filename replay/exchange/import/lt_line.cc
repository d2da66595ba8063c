// One line of cuBLASLt's log, as fields and as parts of a call.
#include <charconv>

#include "core/base/error.h"
#include "core/call/lt_fields.h"
#include "core/call/number.h"
#include "replay/exchange/import/lt_line.h"

namespace gemmrepro {
namespace {

constexpr auto kSettingKeys = std::to_array<std::pair<std::string_view, Setting>>({
    {"computeType", Setting::compute_type},
    {"scaleType", Setting::scale_type},
    {"pointerMode", Setting::pointer_mode},
    {"transa", Setting::transa},
    {"transb", Setting::transb},
    {"transc", Setting::transc},
    {"epilogue", Setting::epilogue},
    {"biasBatchStride", Setting::bias_batch_stride},
    {"epilogueAuxLd", Setting::aux_ld},
    {"epilogueAuxBatchStride", Setting::aux_batch_stride},
    {"smCountTarget", Setting::sm_count_target},
    {"epilogueAuxDataType", Setting::aux_type},
    {"fastAccumulationFlag", Setting::fast_accum},
    {"biasDataType", Setting::bias_type},
    {"aScaleMode", Setting::a_scale_mode},
    {"bScaleMode", Setting::b_scale_mode},
    {"cScaleMode", Setting::c_scale_mode},
    {"dScaleMode", Setting::d_scale_mode},
    {"epilogueAuxScaleMode", Setting::aux_scale_mode},
    {"dOutScaleMode", Setting::d_out_scale_mode},
    {"maxWorkspaceSizeinBytes", Setting::max_workspace_bytes},
    {"minBytesAlignmentA", Setting::min_alignment_a},
    {"minBytesAlignmentB", Setting::min_alignment_b},
    {"minBytesAlignmentC", Setting::min_alignment_c},
    {"minBytesAlignmentD", Setting::min_alignment_d},
    {"implMask", Setting::implementation_mask},
});

constexpr auto kPointerKeys = std::to_array<std::pair<std::string_view, Role>>({
    {"A", Role::a},
    {"B", Role::b},
    {"C", Role::c},
    {"D", Role::d},
    {"workSpace", Role::workspace},
    {"biasPointer", Role::bias},
    {"epilogueAuxPointer", Role::aux},
    {"aScalePointer", Role::a_scale},
    {"bScalePointer", Role::b_scale},
    {"cScalePointer", Role::c_scale},
    {"dScalePointer", Role::d_scale},
    {"amaxDPointer", Role::d_amax},
    {"epilogueAuxScalePointer", Role::aux_scale},
    {"epilogueAuxAmaxPointer", Role::aux_amax},
    {"dOutScalePointer", Role::d_out_scale},
});

constexpr auto kOtherKeys = std::to_array<std::string_view>({
    "Adesc",        "Bdesc",
    "Cdesc",        "Ddesc",
    "computeDesc",  "preference",
    "algo",         "workSpaceSizeInBytes",
    "beta",         "outOfPlace",
    "stream",       "type",
    "rows",         "cols",
    "ld",           "order",
    "batchCount",   "stridedBatchOffset",
    "planeOffset",  "planeOffsetBytes",
    "search",       "reductionSchemeMask",
    "batchMode",    "maxWavesCount",
    "fillMode",     "emulationDesc",
    "algoId",       "tile",
    "stages",       "reductionScheme",
    "numSplitsK",   "ctaSwizzling",
    "customOption", "innerShape",
    "clusterShape",
});

// Where the key begins in "valuekey", which is text[from, equals). A wrap may have taken the space
// between the two, or have split the key: then the key is known by its name.
size_t KeyStart(const Passage& passage, size_t from, size_t equals) {
  size_t start = equals;
  while (start > from && passage.gaps[--start] == Gap::kNone) {
  }
  if (start == from || passage.gaps[start] == Gap::kSpace) return start;
  const std::string_view both = passage.text.substr(from, equals - from);
  size_t longest = 0;
  const auto consider = [&](std::string_view key) {
    longest = both.ends_with(key) ? std::max(longest, key.size()) : longest;
  };
  for (const auto& row : kSettingKeys) consider(row.first);
  for (const auto& row : kPointerKeys) consider(row.first);
  for (const std::string_view key : kOtherKeys) consider(key);
  return longest > 0 ? equals - longest : start;
}

bool IsAddress(std::string_view value) {
  return value.starts_with("0x") || value.starts_with("0X");
}

int64_t ValueIn(const LogField& field, Vocabulary vocabulary = Vocabulary::kNone) {
  const bool hex = IsAddress(field.value);
  const std::string_view digits = field.value.substr(hex ? 2 : 0);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, hex ? 16 : 10);
  if (error == std::errc() && end == digits.end()) return static_cast<int64_t>(number);
  if (const std::optional<int64_t> value = ValueOf(vocabulary, field.value)) return *value;
  throw Error("a line of the cuBLASLt log is cut or garbled at {}=", field.key.substr(0, 40));
}

bool HasGroup(const LogFields& fields, std::string_view group) {
  return FindField(fields, "", group).has_value();
}

void RequireGroup(const LogFields& fields, std::string_view group) {
  if (group.empty() || HasGroup(fields, group)) return;
  throw Error(
      "a line of the cuBLASLt log is cut before the end of {}: part of the shape is missing or may "
      "have been shortened",
      group);
}

template <class Rows>
auto Lookup(const Rows& rows, std::string_view key) {
  const auto found = std::ranges::find(rows, key, &Rows::value_type::first);
  return found == rows.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

void SplitLogFields(Passage passage, LogFields& fields) {
  fields.clear();
  const std::string_view text = passage.text;
  std::string_view group;
  std::string_view key;  // Of the value that began at `from`.
  size_t from = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size() && text[at] != '[' && key != "stream"; ++at) {
    if (text[at] != '=' && text[at] != ']') continue;
    const size_t end = text[at] == ']' ? at : key.empty() ? from : KeyStart(passage, from, at);
    if (!key.empty()) fields.push_back({group, key, text.substr(from, end - from)});
    key = text.substr(end, at - end);
    if (text[at] == ']') {
      if (depth == 0) return;
      if (--depth == 0) fields.push_back({std::exchange(group, {}), {}, {}});
    } else if (text.substr(at + 1).starts_with('[')) {
      if (depth++ == 0) group = key;
      key = {};
      ++at;
    }
    from = at + 1;
  }
  // The last number of a line is whole if the line ends with it.
  passage.Skip(from);
  if (depth > 0 || key.empty() || key == "workSpaceSizeInBytes" || !passage.TakeNumber() ||
      passage.gaps[0] == Gap::kNone)
    return;
  fields.push_back({{}, key, text.substr(from, text.size() - from - passage.text.size())});
}

std::optional<std::string_view> FindField(const LogFields& fields, std::string_view key,
                                          std::string_view group) {
  const auto found = std::ranges::find_if(
      fields, [&](const LogField& x) { return x.key == key && x.group == group; });
  return found == fields.end() ? std::nullopt : std::optional(found->value);
}

uint64_t FingerprintOf(const LogFields& fields) {
  const std::hash<std::string_view> hash;
  uint64_t sum = 0;
  for (const LogField& x : fields) {
    const size_t skipped = IsAddress(x.value) ? x.value.size() - 2 : 0;
    sum = Mix(sum + hash(x.key)) + hash(x.value.substr(skipped));
  }
  return sum;
}

Matrix ReadLogLayout(const LogFields& fields, std::string_view group) {
  RequireGroup(fields, group);
  Matrix matrix{.present = 1};
  int required = 0;
  for (const LogField& x : fields) {
    if (x.group != group) continue;
    required +=
        static_cast<int>(x.key == "type" || x.key == "rows" || x.key == "cols" || x.key == "ld");
    if (x.key == "type") matrix.type = static_cast<int32_t>(ValueIn(x, Vocabulary::kType));
    if (x.key == "rows") matrix.rows = ValueIn(x);
    if (x.key == "cols") matrix.cols = ValueIn(x);
    if (x.key == "ld") matrix.ld = ValueIn(x);
    if (x.key == "order") matrix.order = static_cast<int32_t>(ValueIn(x, Vocabulary::kOrder));
    if (x.key == "batchCount") matrix.batch = ValueIn(x);
    if (x.key == "stridedBatchOffset") matrix.stride = ValueIn(x);
    if (x.key.starts_with("planeOffset")) matrix.plane_offset = ValueIn(x);
    if (x.key == "batchMode")
      matrix.batch_mode = static_cast<int32_t>(ValueIn(x, Vocabulary::kBatchMode));
  }
  if (required != 4)
    throw Error(
        "a line of the cuBLASLt log is cut or garbled in a layout: part of the shape is missing");
  return matrix;
}

void ReadLogAttributes(const LogFields& fields, std::string_view group, Draft& draft) {
  RequireGroup(fields, group);
  for (const LogField& x : fields) {
    if (x.group != group || x.key.empty() || x.key == "matmulDesc" ||
        (x.key == "maxWavesCount" && x.value == "0.0"))
      continue;
    if (const std::optional<Setting> setting = Lookup(kSettingKeys, x.key)) {
      draft.call.settings[*setting] = ValueIn(x, InfoOf(*setting).vocabulary);
    } else if (const std::optional<Role> role = Lookup(kPointerKeys, x.key)) {
      draft.call.pointers[*role].address = ValueIn(x);
    } else if (x.key == "reductionSchemeMask" && ValueOf(Vocabulary::kReduction, x.value)) {
      draft.call.settings[Setting::reduction_mask] = ValueIn(x, Vocabulary::kReduction);
    } else if (draft.notes.size() < 8) {
      draft.notes.push_back(
          Format("the log's {}={} was not imported", x.key.substr(0, 40), x.value.substr(0, 40)));
    }
  }
}

void ReadLogArguments(const LogFields& fields, Draft& draft) {
  Call& call = draft.call;
  call.workspace_set = true;
  call.workspace_bytes = BlankDraft().call.workspace_bytes;
  draft.assumed.insert(draft.assumed.end(), {"alpha", "beta", "workspace", "algorithm"});
  std::string algorithm;
  for (const LogField& x : fields) {
    if (x.group == "algo" && !x.key.empty()) algorithm += Format("{}={} ", x.key, x.value);
    if (!x.group.empty()) continue;
    if (const std::optional<Role> role = Lookup(kPointerKeys, x.key))
      call.pointers[*role].address = ValueIn(x);
    if (x.key == "algo" && x.value == "0X0") draft.Knows("algorithm");
    if (x.key == "workSpaceSizeInBytes") {
      call.workspace_bytes = ValueIn(x);
      draft.Knows("workspace");
    }
    if (x.key == "beta" && x.value != "?") {
      // Anything but 0 says only that C is read.
      call.beta = MakeScalar({x.value == "0" ? 0.0 : 1.0}, call[Setting::scale_type]);
      if (x.value == "0") draft.Knows("beta");
    }
  }
  if (HasGroup(fields, "algo")) call.algorithm = ParseLtAlgorithm(algorithm);
  if (call.algorithm.present) draft.Knows("algorithm");
}

}  // namespace gemmrepro
