// The words for calls, outcomes and environments that every kind of report shares. They may hold a
// stranger's text: whoever renders them escapes them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/base/text.h"
#include "core/call/call.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

using Facts = std::vector<std::pair<std::string, std::string>>;

// "0.5" or "1-2i". Empty for a scalar that was not read.
std::string NumberText(const Scalar& scalar, int64_t type);
// "3 (TF32)".
std::string SettingText(Setting setting, int64_t value);
// "cublasGemmEx TN f16, m=32 n=32 k=11528".
std::string CallText(const pb::Call& call);
// Every other property that is not at its default, a line each.
Facts CallFacts(const pb::Call& call);
// "algorithm 66, tile 32x64, split-K 9, ...".
std::string AlgorithmText(const pb::Algorithm& algorithm);
// What `to` has that `from` has not: "split-K 8".
std::string AlgorithmChange(const pb::Algorithm& from, const pb::Algorithm& to);

// What the program saw: "returned CUBLAS_STATUS_NOT_SUPPORTED".
std::string RecordedText(const pb::Manifest& manifest, int event);
// What a call does: "passes", "gives a wrong result".
std::string OutcomeText(const pb::Outcome& outcome);
std::vector<std::string> JudgementLines(const pb::Judgement& judgement);
// "[3, 4]", with the batch if it is not the first.
std::string ElementText(int64_t row, int64_t col, int64_t batch);
// "rows 0 to 31, column 4", with the batches if any but the first is among them.
std::string BoxText(const pb::Span& rows, const pb::Span& cols, const pb::Span& batches);
// These two are sentences.
std::string RerunText(const pb::Rerun& rerun);
std::string GuardingText(const pb::Observation& observed);  // Empty where there was none.
// How often the call and the controls failed, as sentences.
std::string SteadinessText(const pb::Steadiness& steadiness);
// "the last 8 terms of k are lost (indices 11,520 to 11,527)". Empty where none are known.
std::string MiscountText(const pb::Outcome& outcome, int64_t k);
std::string FidelityText(const pb::Outcome& outcome);
std::string CauseName(pb::Cause cause);
std::string ConfidenceName(pb::Confidence confidence);

std::string GpuText(const pb::Gpu& gpu);
std::string DriverText(const pb::Environment& environment);
std::string LibraryText(const pb::Library& library);
Facts EnvironmentFacts(const pb::Environment& environment, int cublas_version);

// Of this run, or else those that the bundle holds.
const pb::Findings& FindingsOf(const pb::Report& report);
// The trigger in a sentence or two.
std::string TriggerText(const pb::Findings& findings);
std::string KnownBugText(const pb::Findings& findings);
// Which other shapes and bundles it holds for, as sentences. May be empty.
std::string ReachText(const pb::Workaround& workaround);
std::string CostText(const pb::Workaround& workaround);
// The evidence of a bisection, under its headings.
Facts FindingsFacts(const pb::Findings& findings);

}  // namespace gemmrepro
