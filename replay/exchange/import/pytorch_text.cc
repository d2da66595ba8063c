#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "replay/exchange/import/readers.h"

namespace gemmrepro {
namespace {

constexpr int64_t kPyTorchLtWorkspace = kMiB;  // Seen with 2.11 on an H100.
constexpr int kMaxValidators = 16;

std::optional<int> TakeOperation(Passage& passage) {
  if (passage.Take("0") || passage.Take("n") || passage.Take("N")) return op::kN;
  if (passage.Take("1") || passage.Take("t") || passage.Take("T")) return op::kT;
  if (passage.Take("c") || passage.Take("C")) return op::kC;
  return std::nullopt;
}

// The number after `key`. It is known to be whole only if something that can follow it does: one of
// `followers`, or the start of one on the same line.
std::optional<int64_t> TakeWhole(Passage& passage, std::string_view key,
                                 std::initializer_list<std::string_view> followers) {
  if (!passage.Take(key)) return std::nullopt;
  for (const std::string_view next : followers) {
    Passage rest = passage;
    const std::optional<int64_t> number = rest.TakeNumber(next);
    if (number && (rest.text.starts_with(next) ||
                   (rest.text.starts_with(next[0]) && rest.gaps[0] == Gap::kSpace))) {
      passage = rest;
      return number;
    }
  }
  return std::nullopt;
}

void SetShape(Draft& draft, int transa, int transb, const std::array<int64_t, 3>& size,
              int64_t batch) {
  draft.call.settings[Setting::transa] = transa;
  draft.call.settings[Setting::transb] = transb;
  draft.call.SetSize(size[0], size[1], size[2], batch);
  draft.Knows("trans");
}

void SetLd(Draft& draft, Role role, std::optional<int64_t> ld) {
  if (!ld) return;
  draft.call.matrices[role].ld = *ld;
  if (role == Role::c) draft.call.matrices[Role::d].ld = *ld;
  draft.Knows(Format("ld{}", InfoOf(role).name));
}

void SetInputTypes(Draft& draft, int64_t a, int64_t b) {
  draft.call.matrices[Role::a].type = static_cast<int32_t>(a);
  draft.call.matrices[Role::b].type = static_cast<int32_t>(b);
}

void SetOutputType(Draft& draft, int64_t type) {
  draft.call.matrices[Role::c].type = IsFp8(type) ? type::kBF16 : static_cast<int32_t>(type);
  draft.call.matrices[Role::d].type = static_cast<int32_t>(type);
  draft.Knows("out-type");
}

// What follows k. A cut anywhere in it leaves the rest assumed.
void ReadLayoutsAndTypes(Passage passage, Draft& draft) {
  const bool named = !passage.text.starts_with("lda");
  const std::array keys =
      named ? std::array{"mat1_ld", "mat2_ld", "result_ld"} : std::array{"lda", "ldb", "ldc"};
  SetLd(draft, Role::a, TakeWhole(passage, keys[0], {keys[1]}));
  SetLd(draft, Role::b, TakeWhole(passage, keys[1], {keys[2]}));
  SetLd(draft, Role::c, TakeWhole(passage, keys[2], {"ab", "computeType"}));
  const std::optional<int64_t> all = TakeWhole(passage, "abcType", {"computeType"});
  const std::optional<int64_t> input = all ? all : TakeWhole(passage, "abType", {"cType"});
  const std::optional<int64_t> output = all ? all : TakeWhole(passage, "cType", {"computeType"});
  if (input) {
    SetInputTypes(draft, *input, *input);
    draft.Knows("type");
  }
  if (output) SetOutputType(draft, *output);
  // That wording comes only from the linear layer's fused bias.
  if (all && named) draft.call.settings[Setting::epilogue] = epilogue::kBias;
  const std::optional<int64_t> compute_type = TakeWhole(passage, "computeType", {"scaleType"});
  if (!compute_type) return;
  draft.call.settings[Setting::compute_type] = *compute_type;
  draft.Knows("compute");
  const int accumulator = AccumulatorType(*compute_type);
  const int likely = named                       ? type::kE4M3
                     : accumulator == type::kI32 ? type::kI8
                                                 : std::max(accumulator, 0);
  if (!input) SetInputTypes(draft, likely, likely);
  // Nothing follows the last number. The one type that a cut can turn into another is 10.
  const std::optional<int64_t> scale =
      passage.Take("scaleType") ? passage.TakeNumber(".") : std::nullopt;
  if (!scale || (*scale == type::kF64 && accumulator == type::kI32)) return;
  draft.call.settings[Setting::scale_type] = *scale;
  draft.Knows("scale-type");
}

struct Dtype {
  std::string_view name;  // Without any '>'.
  int type;
  Entry plain = Entry::cublasGemmEx;
  Entry batched = Entry::cublasGemmStridedBatchedEx;
};

constexpr auto kDtypes = std::to_array<Dtype>({
    {"float", type::kF32, Entry::cublasSgemm_v2, Entry::cublasSgemmStridedBatched},
    {"tf32", type::kF32, Entry::cublasSgemm_v2, Entry::cublasSgemmStridedBatched},
    {"double", type::kF64, Entry::cublasDgemm_v2, Entry::cublasDgemmStridedBatched},
    {"c10::complex<float", type::kC32, Entry::cublasCgemm_v2, Entry::cublasCgemmStridedBatched},
    {"c10::complex<double", type::kC64, Entry::cublasZgemm_v2, Entry::cublasZgemmStridedBatched},
    {"Half", type::kF16},
    {"BFloat16", type::kBF16},
    {"Float8_e4m3fn", type::kE4M3},
    {"Float8_e5m2", type::kE5M2},
});

const Dtype* TakeDtype(Passage& passage, std::string_view ending) {
  const auto* found = std::ranges::find_if(
      kDtypes, [&](const Dtype& x) { return passage.Take(Format("{}{}", x.name, ending)); });
  return found == kDtypes.end() ? nullptr : found;
}

// The operation's name, up to the comma.
Draft TakeTunableOperation(Passage& passage) {
  const bool scaled = passage.before.ends_with("ScaledGemm");
  const bool biased = passage.before.ends_with("GemmAndBias");
  const Dtype* a = TakeDtype(passage, "_");
  const Dtype* b = scaled ? TakeDtype(passage, "_") : a;
  const Dtype* c = scaled ? TakeDtype(passage, "_") : a;
  if (a == nullptr || b == nullptr || c == nullptr)
    throw Error(
        "a TunableOp row is cut before its shape, or names a type that cuBLAS does not have");
  Draft draft = BlankDraft();
  Call& call = draft.call;
  SetInputTypes(draft, a->type, b->type);
  SetOutputType(draft, c->type);
  draft.Knows("type");
  draft.Knows("batch");
  if (scaled || biased)
    call.workspace_bytes = kPyTorchLtWorkspace;
  else
    call.entry = passage.before.ends_with("StridedBatched") ? a->batched : a->plain;
  if (biased) call.settings[Setting::epilogue] = epilogue::kBias;
  if (a->name == "tf32" && biased) {
    call.settings[Setting::compute_type] = compute::kFastTF32;
    draft.Knows("compute");
  } else if (a->name == "tf32") {
    call.settings[Setting::math_mode] = math::kTF32;
  }
  return draft;
}

}  // namespace

std::optional<int64_t> PyTorchReader::ReadStatus(Passage passage) {
  const std::span<const Word> words = WordsOf(Vocabulary::kStatus);
  const auto word =
      std::ranges::find_if(words, [&](const Word& x) { return passage.Take(x.name); });
  if (word == words.end()) throw Error("a message is cut in its status: m, n and k are missing");
  if (word->value == status::kSuccess || !passage.Take("whencalling")) return word->value;
  if (passage.text == "cublasLtMatmulwith") {
    status_ = static_cast<int32_t>(word->value);
    with_bias_ = Contains(passage.JustBefore(), "gemm_and_bias");
    return std::nullopt;
  }
  if (passage.Take("cublasCreate") || passage.Take("cublasLtCreate"))
    throw Error("a message is about creating a handle, and holds no call and no shape");
  if (std::string_view("cublasLtMatmulwithtranspose_mat1").starts_with(passage.text) ||
      passage.Take("cublasLtMatmulwith"))
    throw Error("a message is cut before its shape: m, n and k are missing");
  throw Error("a message has a status but no numbers: m, n and k are missing, or were cut off");
}

void PyTorchReader::Finish() {
  if (std::exchange(status_, std::nullopt))
    found_.Refuse("a message is cut before its shape: m, n and k are missing");
}

void PyTorchReader::ReadMessage(Passage passage) {
  if (found_.environment.frameworks().empty())
    found_.environment.add_frameworks()->set_name("torch");
  Draft draft = BlankDraft();
  draft.Knows("entry");
  draft.status = std::exchange(status_, std::nullopt);
  draft.call.workspace_bytes = kPyTorchLtWorkspace;
  if (draft.status && with_bias_) draft.call.settings[Setting::epilogue] = epilogue::kBias;
  const std::optional<int> transa = TakeOperation(passage);
  const std::optional<int> transb =
      passage.Take("transpose_mat2") ? TakeOperation(passage) : std::nullopt;
  if (!transa || !transb) throw Error("a message is cut before its shape: m, n and k are missing");
  const auto size = [&](std::string_view key, std::initializer_list<std::string_view> followers) {
    Passage start = passage;
    if (const std::optional<int64_t> value = TakeWhole(passage, key, followers)) return *value;
    if (start.Take(key) && start.TakeNumber())
      throw Error("a message is cut at {}, which may have been shortened", key);
    throw Error("a message is cut in its shape: {} is missing", key);
  };
  SetShape(draft, *transa, *transb,
           {size("m", {"n"}), size("n", {"k"}), size("k", {"mat1_ld", "lda"})}, 1);
  ReadLayoutsAndTypes(passage, draft);
  draft.notes.emplace_back("imported from an error message of PyTorch");
  found_.Add(std::move(draft));
}

void PyTorchReader::ReadTunable(Passage passage) {
  Draft draft = TakeTunableOperation(passage);
  const bool named = TakeOperation(passage) && TakeOperation(passage);
  // A spreadsheet may have saved the row with semicolons or tabs.
  if (!passage.Take(",")) passage.Take(";");
  const std::optional<int> transa = TakeOperation(passage);
  const std::optional<int> transb = TakeOperation(passage);
  const auto number = [&](std::string_view key) {
    return passage.Take(key) ? passage.TakeNumber("_") : std::nullopt;
  };
  const std::array size = {number("_"), number("_"), number("_")};
  const bool batched = passage.before.ends_with("StridedBatched");
  const std::optional<int64_t> batch = batched ? number("_B_") : 1;
  if (!named || !transa || !transb || !size[0] || !size[1] || !size[2] || !batch)
    throw Error("a TunableOp row is cut in its shape: {} is missing",
                size[2] && !batch ? "the batch" : "m, n or k");
  const auto is_whole = [&] {
    return !passage.empty() && Contains("_,;", passage.text.substr(0, 1));
  };
  // Old files end their rows with the shape, and then only the line's end vouches for it.
  if (!is_whole() && (rows_have_lds_ || passage.gaps[0] != Gap::kLine)) {
    throw Error(
        "a TunableOp row is cut at {}, which may have been shortened; if it is whole, add a comma "
        "after it",
        batched ? "its batch" : "k");
  }
  if (!is_whole())
    draft.notes.emplace_back(
        "the row ends with its shape, as in old files; had it been cut, its last number would be "
        "wrong");
  SetShape(draft, *transa, *transb, {*size[0], *size[1], *size[2]}, *batch);
  rows_have_lds_ |= passage.Take("_ld");
  for (const Role role : {Role::a, Role::b, Role::c}) {
    const std::optional<int64_t> ld = number("_");
    const bool ends_row =
        role == Role::c && ld >= size[0] && (passage.empty() || passage.text[0] != '.');
    if (is_whole() || ends_row) SetLd(draft, role, ld);
  }
  if (number("_rw_") == 1)
    draft.call.settings[Setting::a_scale_mode] = draft.call.settings[Setting::b_scale_mode] =
        scale_mode::kOuter;
  if (const Dtype* bias = passage.Take("_bias_") ? TakeDtype(passage, "") : nullptr) {
    draft.call.settings[Setting::epilogue] = epilogue::kBias;
    draft.call.settings[Setting::bias_type] = bias->type;
  }
  draft.notes.emplace_back("imported from a TunableOp file of PyTorch");
  found_.Add(std::move(draft));
}

void PyTorchReader::ReadValidator(Passage passage) {
  const std::optional<std::string_view> name = passage.TakeUntil(",");
  pb::Environment& environment = found_.environment;
  if (!name || name->size() > 32 || environment.frameworks_size() >= kMaxValidators) return;
  pb::Pair& pair = *environment.add_frameworks();
  pair.set_name(*name == "PT_VERSION" ? "torch" : std::string(*name));
  if (passage.gaps[0] != Gap::kLine) pair.set_value(passage.FirstLine(64));
}

}  // namespace gemmrepro
