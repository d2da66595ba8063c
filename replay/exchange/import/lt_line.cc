#include "replay/exchange/import/lt_line.h"

#include <charconv>

#include "core/base/error.h"
#include "core/call/number.h"

namespace gemmrepro {
namespace {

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

}  // namespace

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
    if (const std::optional<Setting> setting = SettingOfLogKey(x.key)) {
      draft.call.settings[*setting] = ValueIn(x, InfoOf(*setting).vocabulary);
    } else if (const std::optional<Role> role = RoleOfLogKey(x.key)) {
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
  for (const LogField& x : fields) {
    if (!x.group.empty()) continue;
    if (const std::optional<Role> role = RoleOfLogKey(x.key))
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
  if (HasGroup(fields, "algo")) call.algorithm = ReadLogAlgorithm(fields);
  if (call.algorithm.present) draft.Knows("algorithm");
}

}  // namespace gemmrepro
