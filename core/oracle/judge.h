#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/call/attributes.h"
#include "core/case/result.h"
#include "core/oracle/executor.h"

namespace gemmrepro {

// What the oracle found in one or more runs of a call. The schema's Judgement describes the fields.
struct Judgement {
  int64_t elements = 0;
  int64_t rounded = 0;
  int64_t doubtful = 0;
  int64_t unjudged = 0;
  int64_t overflowed = 0;
  int64_t wrong = 0;
  int64_t unwritten = 0;
  int64_t non_finite = 0;
  int64_t passes = 0;
  bool generated = false;
  bool exact = false;
  bool sampled = false;
  uint64_t checksum = 0;
  double worst_excess = 0;
  // Of the first run that had bad elements.
  Role output = Role::d;
  int64_t group = 0;
  std::optional<Example> example;
  std::array<int64_t, 6> box{};  // First and last row, column and batch.
  std::array<uint32_t, kMapSide> map{};
  // Of the finite elements of D, where the data is not exact. No bundle holds these.
  double largest_error = 0;
  double largest_value = 0;

  int64_t bad() const { return wrong + unwritten + non_finite; }
  // Takes in another group of the same run.
  void AddGroup(const Judgement& other);
};

// What the judgement says of the call. Generated data may overflow by design, so only in real data
// is an overflow a failure.
Result ResultOf(const Judgement& judgement);

// Whether D is a weighted sum of the product, C and the bias, in a type that does not saturate.
bool IsLinear(const Problem& problem);

struct JudgeOptions {
  // Above this many multiply-adds only a lattice of elements is judged. 0 judges all.
  int64_t most_terms = 0;
  uint64_t lattice_seed = 0;
  // Room for CacheBytes(), in the executor's memory, where A * B is kept between calls.
  void* cache = nullptr;
  bool cache_filled = false;
  // The results describe some bad element at once, since the data will not be there to ask again.
  bool keeps_any_example = false;
  // The patterns of A and B, where they are such.
  std::optional<std::array<SignPattern, 2>> signs;
};

// The multiply-adds that judging takes. A lattice cannot thin out every shape.
int64_t TermsToJudge(const Problem& problem, const JudgeOptions& options);
int64_t CacheBytes(const Problem& problem);

// What the results say, apart from how many elements were judged and with which data.
Judgement JudgementOf(const CheckResults& results);

// Judging in two steps, so that other jobs can share the wait.
class Examination {
 public:
  Examination(Executor& executor, const Problem& problem, const JudgeOptions& options);
  // `results` is the executor's. With `explain`, runs one more job to describe a bad element.
  Judgement Finish(const CheckResults& results, bool explain);
  int64_t elements() const { return product_.p.batch * product_.rows * product_.cols; }
  bool is_sampled() const { return product_.row_step > 1 || product_.col_step > 1; }

 private:
  Example Explain(uint64_t key);

  Executor& executor_;
  ProductJob product_;
  std::optional<SignJudgeJob> quick_;  // It runs in that one's place.
};

Judgement Judge(Executor& executor, const Problem& problem, const JudgeOptions& options = {});

// The job that looks for NaN and Inf in D.
ScanJob ScanOf(const Problem& problem);

}  // namespace gemmrepro
