#include "replay/report/paste_report.h"

#include <algorithm>

#include "proto/read/queries.h"
#include "replay/report/paste_reply.h"
#include "replay/report/paste_words.h"

namespace gemmrepro {
namespace {

void Assign(const std::vector<std::string>& values,
            google::protobuf::RepeatedPtrField<std::string>* field) {
  field->Assign(values.begin(), values.end());
}

pb::PastedFacts FactsOf(const Clues& clues) {
  pb::PastedFacts facts;
  facts.set_failed(clues.failure.has_value());
  if (clues.Status() != 0) facts.set_status(clues.Status());
  if (clues.failure) facts.set_function(clues.failure->function);
  facts.set_program(std::string(Trim(clues.program + " " + clues.program_version)));
  if (clues.OnWhatSystem() != System::kUnknown)
    facts.set_system(clues.OnWhatSystem() == System::kWindows ? "Windows" : "Linux");
  for (const auto& [name, capability] : clues.gpus) facts.add_gpus(name);
  Assign(CudaVersionsText(clues.built_for), facts.mutable_cuda_of_build());
  Assign(CudaVersionsText(clues.toolkits), facts.mutable_cuda_of_toolkit());
  Assign(CudaVersionsText(clues.driver_runs), facts.mutable_cuda_of_driver());
  Assign(CublasVersionsText(clues.cublas_versions), facts.mutable_cublas());
  facts.set_logged_reason(clues.logged_reason);
  for (const auto& [sign, sighting] : clues.signs) {
    if (!sighting.phrase.empty() && std::ranges::count(facts.other_errors(), sighting.phrase) == 0)
      facts.add_other_errors(sighting.phrase);
  }
  for (const int32_t status : clues.later_statuses) facts.add_other_errors(StatusName(status));
  facts.set_calls(clues.calls);
  return facts;
}

// With nothing that was only assumed.
std::string StatedCallText(const pb::Call& call) {
  if (!IsGuessed(call)) return CallText(call);
  const bool has_function = std::ranges::count(call.assumed(), "entry") == 0;
  return Format("{} of m={} n={} k={}", has_function ? SourceName(call.entry()) : "a GEMM",
                call.m(), call.n(), call.k());
}

std::string HeadlineOf(const Clues& clues) {
  const std::string call = clues.call ? StatedCallText(SubjectOf(*clues.call).call()) : "";
  if (!clues.failure) {
    if (clues.quoted_verdict) return "The text holds a report of gemmrepro's, and no bundle.";
    if (clues.Has(Sign::kLibraryNotFound) || clues.Has(Sign::kSymbolNotFound))
      return "cuBLAS could not be loaded.";
    if (clues.Has(Sign::kDivisionByZero) || clues.Has(Sign::kSegmentationFault))
      return "The text shows a crash, and no status of cuBLAS.";
    if (clues.calls == 0) return "No status of cuBLAS was recognised in the text.";
    return Format("The text shows {}. No failure was recognised in it.",
                  call.empty() ? Count(clues.calls, "distinct call") : call);
  }
  std::string subject =
      clues.failure->function.empty() ? "A call of cuBLAS" : clues.failure->function;
  if (clues.gemv)
    subject = Format("A GEMV of {} by {}", Digits(clues.gemv->rows), Digits(clues.gemv->cols));
  if (!call.empty()) subject = call;
  if (subject.starts_with("a ")) subject[0] = 'A';
  return Format("{} {}.", subject,
                clues.Status() != 0 ? "returned " + StatusName(clues.Status()) : "failed");
}

Section TextSection(const pb::PasteReport& report) {
  const pb::PastedFacts& text = report.text();
  Section section{"Text"};
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) section.facts.emplace_back(name, value);
  };
  const auto list = [](const auto& values) { return Join({values.begin(), values.end()}, ", "); };
  add("program", text.program());
  add("system", text.system());
  add("GPU", list(text.gpus()));
  add("built for CUDA", list(text.cuda_of_build()));
  add("installed CUDA", list(text.cuda_of_toolkit()));
  add("driver's CUDA", list(text.cuda_of_driver()));
  add("cuBLAS", list(text.cublas()));
  add("also reports", list(text.other_errors()));
  add("assumed", list(report.call().assumed()));
  if (!report.has_call() && text.failed() && report.refusals().empty()) add("shape", "not found");
  for (const std::string& refusal : report.refusals()) add("no shape", refusal);
  return section;
}

}  // namespace

std::optional<pb::PasteReport> PasteReportOn(const std::string& file, const Clues& clues) {
  std::vector<pb::Verdict> causes;
  for (const Suspicion& suspicion : Suspect(clues))
    causes.push_back(SuspicionInWords(suspicion, clues));
  const bool names_machine = !clues.gpus.empty() || !clues.built_for.empty() ||
                             !clues.driver_runs.empty() || !clues.cublas_versions.empty();
  const bool is_on_topic = clues.Has(Sign::kNamesCublas) || clues.Has(Sign::kDeniedError);
  if (causes.empty() && clues.calls == 0 && !names_machine && !is_on_topic) return std::nullopt;
  pb::PasteReport report;
  report.set_command("inspect");
  report.set_file(Printable(file));
  report.set_headline(HeadlineOf(clues));
  *report.mutable_text() = FactsOf(clues);
  if (clues.call) *report.mutable_call() = SubjectOf(*clues.call).call();
  report.mutable_verdict()->set_summary("Nothing in the text points to a cause.");
  if (!causes.empty()) {
    *report.mutable_verdict() = causes[0];
    report.mutable_other_causes()->Assign(causes.begin() + 1, causes.end());
  }
  report.set_reply(ReplyTo(clues, causes));
  return report;
}

Document PasteDocument(const pb::PasteReport& report, Detail detail) {
  Document document{.headline = report.headline(),
                    .mood = report.text().failed() ? Mood::kBad : Mood::kNeutral,
                    .sections = {VerdictSection(report.verdict())},
                    .next_command = report.verdict().next_command()};
  const bool has_answer = report.verdict().confidence() == pb::CONFIDENCE_LIKELY;
  for (const pb::Verdict& other : report.other_causes()) {
    if (has_answer && other.confidence() != pb::CONFIDENCE_LIKELY && detail != Detail::kAll) break;
    Section section = VerdictSection(other);
    document.sections.push_back({"Or", Format("{}: {}", section.lead, other.summary())});
  }
  if (Section text = TextSection(report); !text.facts.empty())
    document.sections.push_back(std::move(text));
  document.to_paste = report.reply();
  return document;
}

}  // namespace gemmrepro
