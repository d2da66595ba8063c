#include "replay/exchange/import/dialects.h"

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "replay/exchange/import/pattern.h"

namespace gemmrepro {
namespace {

struct Printed {
  Captures numbers;
  std::string_view before;
  FoundCalls& found;
};

Draft GemmDraft(Entry entry, int input, int output, const std::array<int64_t, 3>& size,
                std::array<int, 2> trans, int64_t batch = 1) {
  Draft draft = BlankDraft();
  Call& call = draft.call;
  call.entry = entry;
  call.matrices[Role::a].type = call.matrices[Role::b].type = input;
  call.matrices[Role::c].type = call.matrices[Role::d].type = output;
  call.settings[Setting::transa] = trans[0];
  call.settings[Setting::transb] = trans[1];
  call.SetSize(size[0], size[1], size[2], batch);
  draft.Knows("batch");
  return draft;
}

// TensorFlow stores by rows, so it gives cuBLAS its operands in the other order, and n before m.
Draft OfTensorFlow(const Printed& printed) {
  const Captures& x = printed.numbers;
  const int64_t m = x["m"];
  const int64_t n = x["n"];
  const int64_t k = x["k"];
  const auto is = [&](std::string_view rows, std::string_view cols, int64_t a, int64_t b) {
    return !x.Find(rows) || (x[rows] == a && x[cols] == b);
  };
  const std::array a_fits = {is("a0", "a1", m, k), is("a0", "a1", k, m)};
  const std::array b_fits = {is("b0", "b1", k, n), is("b0", "b1", n, k)};
  if (!(a_fits[0] || a_fits[1]) || !(b_fits[0] || b_fits[1]))
    throw Error("a message of TensorFlow is cut at k, or its sizes do not fit its shapes");
  if (printed.before.ends_with("GEMV")) {
    printed.found.gemv = printed.found.gemv.value_or(Gemv{m, k});
    throw Error("a message of TensorFlow is about a GEMV of {} by {}, and only GEMMs are replayed",
                Digits(m), Digits(k));
  }
  const int64_t batch = std::max<int64_t>({x["a_batch"], x["b_batch"], 1});
  Draft draft = GemmDraft(batch > 1 ? Entry::cublasGemmStridedBatchedEx : Entry::cublasGemmEx,
                          type::kF32, type::kF32, {n, m, k},
                          {b_fits[0] ? op::kN : op::kT, a_fits[0] ? op::kN : op::kT}, batch);
  // A square operand does not show whether it was transposed.
  if (a_fits[0] != a_fits[1] && b_fits[0] != b_fits[1]) draft.Knows("trans");
  return draft;
}

// It prints its weights as A and its tokens as B. Its (m, n, k) are in an order of its own.
Draft OfBitsAndBytes(const Printed& printed) {
  const Captures& x = printed.numbers;
  if (x["k"] != x["b_k"]) throw Error("a message of bitsandbytes has shapes that do not fit");
  const int64_t n = Times(x["n"], x.Find("sequences").value_or(1));
  Draft draft = GemmDraft(Entry::cublasLtMatmul, type::kI8, type::kI32, {x["m"], n, x["k"]},
                          {op::kT, op::kN});
  draft.call.workspace_bytes = 0;
  for (const char* field : {"entry", "trans", "type", "out-type", "epilogue", "workspace"})
    draft.Knows(field);
  return draft;
}

// Its numbers are cuBLAS's own.
Draft OfFaiss(const Printed& printed) {
  const Captures& x = printed.numbers;
  const auto operation = [&](std::string_view name) { return x[name] == 't' ? op::kT : op::kN; };
  Draft draft = GemmDraft(Entry::cublasSgemmEx, type::kF32, type::kF32, {x["m"], x["n"], x["k"]},
                          {operation("transa"), operation("transb")});
  draft.call.matrices[Role::a].ld = x["lda"];
  draft.call.matrices[Role::b].ld = x["ldb"];
  for (const char* field : {"trans", "out-type", "lda", "ldb"}) draft.Knows(field);
  return draft;
}

// Older ones print only "(n, k) x (m, k)' = (n, m)", and pasting may lose the mark of a transpose.
Draft OfOlderFaiss(const Printed& printed) {
  const Captures& x = printed.numbers;
  const int64_t m = x["c1"];
  const int64_t n = x["c0"];
  const int64_t k = x["a1"];
  const bool is_transposed = x["b0"] == m && x["b1"] == k;
  if (x["a0"] != n || !(is_transposed || (x["b0"] == k && x["b1"] == m)))
    throw Error("a message of Faiss has its operands in an order that leaves k open");
  return GemmDraft(Entry::cublasSgemmEx, type::kF32, type::kF32, {m, n, k},
                   {is_transposed ? op::kT : op::kN, op::kN});
}

// It prints cuBLAS's own sizes, and neither types nor transposes.
Draft OfDeepSpeed(const Printed& printed) {
  const Captures& x = printed.numbers;
  const std::optional<int64_t> batch = x.Find("batch");
  Draft draft =
      GemmDraft(batch ? Entry::cublasGemmStridedBatchedEx : Entry::cublasGemmEx, type::kF16,
                type::kF16, {x["m"], x["n"], x["k"]}, {op::kN, op::kN}, batch.value_or(1));
  draft.Knows("entry");
  return draft;
}

struct Dialect {
  std::string_view program;
  std::string_view anchor;   // Matched with its case. Each one slows the search of a long log.
  std::string_view pattern;  // What follows it.
  Draft (*describe)(const Printed&);
};

// The first that matches wins. A pattern ends in a number only where another one vouches for it.
constexpr auto kDialects = std::to_array<Dialect>({
    {"TensorFlow", "launchfailed:",
     "a.shape=({a0}, {a1}), b.shape=({b0}, {b1}), m={m}, n={n}, k={k}", OfTensorFlow},
    {"TensorFlow", "launchfailed:",
     "a.shape=[{a_batch},{a0},{a1}], b.shape=[{b_batch},{b0},{b1}], m={m}, n={n}, "
     "k={k}",
     OfTensorFlow},
    {"TensorFlow", "launchfailed:", "m={m}, n={n}, k={k} [", OfTensorFlow},
    {"bitsandbytes", "shapeA=torch.Size([", "{m}, {k}]), shapeB=torch.Size([{n}, {b_k}])",
     OfBitsAndBytes},
    {"bitsandbytes", "shapeA=torch.Size([",
     "{m}, {k}]), shapeB=torch.Size([{sequences}, {n}, {b_k}])", OfBitsAndBytes},
    {"Faiss", "cublasfailed(",
     "{status}): ({a0}, {a1}) x ({b0}, {b1}) = ({c0}, {c1}) gemm params m {m} n {n} k {k} trA "
     "{@transa} trB {@transb} "
     "lda {lda} ldb {ldb} ldc",
     OfFaiss},
    {"Faiss", "cublasfailed(", "{status}): ({a0}, {a1}) x ({b0}, {b1}) = ({c0}, {c1})",
     OfOlderFaiss},
    {"Faiss", "cublasfailed(", "{status}): {@type}gemm ({a0}, {a1}) x ({b0}, {b1}) = ({c0}, {c1})",
     OfOlderFaiss},
    {"DeepSpeed", "kernelexecutionerror.(",
     "batch: {batch}, m: {m}, n: {n}, k: {k}, error: {status})", OfDeepSpeed},
    {"DeepSpeed", "kernelexecutionerror.(", "m: {m}, n: {n}, k: {k}, error: {status})",
     OfDeepSpeed},
});

}  // namespace

std::vector<std::string> DialectAnchors() {
  std::vector<std::string> anchors;
  for (const Dialect& dialect : kDialects) {
    if (anchors.empty() || anchors.back() != dialect.anchor) anchors.emplace_back(dialect.anchor);
  }
  return anchors;
}

std::optional<Draft> ReadDialect(std::string_view anchor, const Passage& passage,
                                 FoundCalls& found) {
  std::string_view program;
  for (const Dialect& dialect : kDialects) {
    if (dialect.anchor != anchor) continue;
    program = dialect.program;
    std::optional<Captures> numbers = MatchStart(dialect.pattern, passage);
    if (!numbers) continue;
    const int64_t status = (*numbers)["status"];
    Draft draft = dialect.describe({std::move(*numbers), passage.before, found});
    if (FindWord(Vocabulary::kStatus, status) != nullptr && status != status::kSuccess)
      draft.status = static_cast<int32_t>(status);
    draft.is_of_a_failure = true;
    draft.notes.push_back(Format("imported from an error message of {}", program));
    return draft;
  }
  // TensorFlow says the same of cuDNN's launches.
  if (program == "TensorFlow" && !Contains(passage.JustBefore(), "Blas")) return std::nullopt;
  throw Error("a message of {} is cut in its shape, or has it in a form that is not known",
              program);
}

}  // namespace gemmrepro
