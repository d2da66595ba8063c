#include "replay/diagnose/verdict.h"

#include <gtest/gtest.h>

#include <map>

#include "replay/diagnose/argument_rules.h"
#include "replay/diagnose/evidence.h"
#include "replay/diagnose/known_bugs.h"
#include "replay/report/phrases.h"
#include "tests/unit/calls.h"

namespace gemmrepro {
namespace {

class Verdicts : public ::testing::Test {
 protected:
  pb::Observation& Add(const Call& call, pb::Trigger trigger) {
    manifest_.set_trigger(trigger);
    manifest_.set_subject(manifest_.events_size());
    pb::Event& event = *manifest_.add_events();
    *event.mutable_call() = ToMessage(call);
    event.mutable_observed()->set_status(0);
    event.mutable_observed()->set_device(0);
    return *event.mutable_observed();
  }

  pb::Cause Cause() const { return ReportOn("inspect", "x", manifest_).verdict().cause(); }

  pb::Manifest manifest_;
  Call call_ = LtCall(8, 8, 8, type::kF16, type::kF16);
};

TEST_F(Verdicts, OneWorkspaceOnTwoStreams) {
  call_.workspace_bytes = 4096;
  call_.pointers[Role::workspace].address = MadeUpAddress(Role::workspace);
  Add(call_, pb::TRIGGER_NONE).set_workspace(1);
  pb::Observation& second = Add(call_, pb::TRIGGER_WRONG_RESULT);
  second.set_workspace(1);
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_BUG);
  second.set_stream(1);
  EXPECT_EQ(Cause(), pb::CAUSE_WORKSPACE_LIFETIME);
  pb::Report judged = ReportOn("replay", "x", manifest_);
  judged.mutable_machine()->set_no_gpu("there is none");
  judged.mutable_outcome()->set_result(pb::RESULT_WRONG_RESULT);
  Diagnose(judged);
  EXPECT_EQ(judged.verdict().cause(), pb::CAUSE_WORKSPACE_LIFETIME);
  second.mutable_confirmation()->set_wrong(3);
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_BUG);
}

TEST_F(Verdicts, AWorkspaceThatWasFreed) {
  call_.workspace_bytes = 4096;
  call_.pointers[Role::workspace] = {MadeUpAddress(Role::workspace), 0, Memory::kNotCuda};
  Add(call_, pb::TRIGGER_DEVICE_FAULT).set_error_after(700);
  EXPECT_EQ(Cause(), pb::CAUSE_WORKSPACE_LIFETIME);
}

TEST_F(Verdicts, AWorkspaceThatSetStreamDroppedBeforeACapture) {
  call_.workspace_set = false;
  call_.workspace_dropped = call_.in_graph_capture = true;
  Add(call_, pb::TRIGGER_STATUS).set_status(status::kExecutionFailed);
  EXPECT_EQ(Cause(), pb::CAUSE_WORKSPACE_LIFETIME);
}

TEST_F(Verdicts, ADeadContextClearsOnlyTheCallThatMetIt) {
  pb::Observation& earlier = Add(call_, pb::TRIGGER_NONE);
  Add(call_, pb::TRIGGER_DEVICE_FAULT).set_error_before(700);
  EXPECT_EQ(Cause(), pb::CAUSE_UNDETERMINED);
  earlier.set_synchronized(true);
  EXPECT_EQ(Cause(), pb::CAUSE_EARLIER_KERNEL);
}

TEST_F(Verdicts, AWiderReductionIsAdvisedOnlyWhereTheResultFits) {
  const auto advises_reduction = [&](double expected, std::optional<int> scheme) {
    call_.algorithm.present = scheme.has_value();
    call_.algorithm.config[Knob::reduction] = scheme.value_or(0);
    Add(call_, pb::TRIGGER_NON_FINITE_OUTPUT);
    pb::Report report = ReportOn("replay", "x", manifest_);
    report.mutable_outcome()->set_result(pb::RESULT_NON_FINITE);
    report.mutable_outcome()->mutable_judgement()->mutable_first_bad()->set_expected(expected);
    return Numerics(Evidence(report)).value().advice().starts_with("Reduce in the compute type");
  };
  EXPECT_TRUE(advises_reduction(100, reduction::kInPlace));
  EXPECT_TRUE(advises_reduction(100, std::nullopt));
  EXPECT_FALSE(advises_reduction(100, reduction::kComputeType));
  EXPECT_FALSE(advises_reduction(-1e5, reduction::kInPlace));
  call_.settings[Setting::compute_type] = compute::k16F;
  EXPECT_FALSE(advises_reduction(100, reduction::kInPlace));
}

TEST(Phrases, AScalarHasTheFewestDigitsThatTellItApart) {
  const auto text = [](Complex value, int type) {
    return NumberText(MakeScalar(value, type), type);
  };
  EXPECT_EQ(text({0.1}, type::kF32), "0.1");
  EXPECT_EQ(text({1 + 0x1p-40}, type::kF64), "1.0000000000009095");
  EXPECT_EQ(text({16777217}, type::kI32), "16777217");
  EXPECT_EQ(text({1, -2}, type::kC32), "1-2i");
  EXPECT_EQ(NumberText({}, type::kF32), "");
}

TEST(Phrases, NumberedModesAreExplained) {
  Call call = LtCall(8, 8, 8, type::kF32, type::kF32);
  call.settings[Setting::gemm_algo] = 99;
  call.settings[Setting::math_mode] = 19;
  const Facts facts = CallFacts(ToMessage(call));
  EXPECT_EQ(std::map(facts.begin(), facts.end()).at("modes"),
            "gemm_algo 99 (the default, with tensor cores), "
            "math_mode 19 (TF32 and reduction in the compute type)");
}

TEST(StackRules, APairWithNoVersionsIsJudgedByItsNeighbours) {
  pb::Environment environment;
  pb::Library& blas = *environment.add_libraries();
  pb::Library& lt = *environment.add_libraries();
  blas.set_name("libcublas");
  blas.set_build_id("aa");
  lt.set_name("libcublasLt");
  lt.set_folder(1);
  EXPECT_FALSE(CheckLibraryPair(environment));
  lt.set_partner_build_id("aa");
  EXPECT_FALSE(CheckLibraryPair(environment));
  lt.set_partner_build_id("bb");
  EXPECT_TRUE(CheckLibraryPair(environment));
}

TEST(ArgumentRules, NameTheArgumentAndAValueThatWouldDo) {
  Call call = LtCall(100, 8, 8, type::kF16, type::kF16);
  EXPECT_TRUE(CheckArguments(call, 90).empty());
  call.settings[Setting::epilogue] = epilogue::kRelu | epilogue::kAux;
  call.settings[Setting::aux_ld] = 104;
  call.pointers[Role::aux].address = MadeUpAddress(Role::aux);
  const std::vector<pb::Violation> found = CheckArguments(call, 90);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].argument(), "aux_ld");
  EXPECT_EQ(found[0].fix(), "aux_ld = 128");
}

TEST(ArgumentRules, BlameOnlyWhatCublasChecks) {
  const auto invalid = [](const Call& call, bool accepted = false) {
    return std::ranges::count(CheckArguments(call, 90, accepted), pb::CAUSE_INVALID_ARGUMENTS,
                              &pb::Violation::cause);
  };
  Call call = LtCall(64, 1, 64, type::kF16, type::kF16);
  call.matrices[Role::b].ld = 1;
  EXPECT_EQ(invalid(call), 0);

  call = LtCall(64, 64, 64, type::kF16, type::kF16);
  call.pointers[Role::c] = call.pointers[Role::d];
  call.matrices[Role::c].ld = 128;
  EXPECT_EQ(invalid(call), 1);
  EXPECT_EQ(invalid(call, true), 0);
  call.beta = MakeScalar({1}, type::kF32);
  EXPECT_EQ(invalid(call, true), 1);

  call = LtCall(64, 64, 64, type::kF16, type::kF16, 4);
  call.matrices[Role::a].batch = 1;
  EXPECT_EQ(invalid(call), 1);

  EXPECT_TRUE(CheckArguments(LtCall(8, 8, 8, type::kBF16, type::kBF16), 75).empty());
}

TEST(ArgumentRules, OutputsMayInterleaveButNotOverlap) {
  Call call = LtCall(8, 8, 8, type::kF32, type::kF32, 2);
  const auto fixes = [&](int64_t stride) {
    for (const Role role : {Role::c, Role::d}) {
      call.matrices[role].ld = 16;
      call.matrices[role].stride = stride;
    }
    const std::vector<pb::Violation> found = CheckArguments(call, 90, false);
    return found.empty() ? "" : found[0].fix();
  };
  EXPECT_EQ(fixes(0), "a stride of 128 for the output");
  for (const int64_t stride : {7, 9, 16, -32, 119}) EXPECT_NE(fixes(stride), "") << stride;
  for (const int64_t stride : {8, 24, -8, 120, 128}) EXPECT_EQ(fixes(stride), "") << stride;
}

TEST(ArgumentRules, Fp8NeedsSixteenBytesInEachContiguousDimension) {
  Call call = LtCall(12, 3, 32, type::kE4M3, type::kBF16);
  call.settings[Setting::transa] = op::kT;
  call.SetSize(12, 3, 32, 1);
  call.matrices[Role::a].ld = 32;
  call.matrices[Role::c].ld = call.matrices[Role::d].ld = 16;
  const std::vector<pb::Violation> found = CheckArguments(call, 90);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].fix(), "m = 16");
}

TEST(KnownBugs, NeedTheVersionTheGpuAndTheEvidence) {
  const Call call = LtCall(32, 32, 11528, type::kF16, type::kF16);
  pb::Outcome outcome;
  outcome.set_result(pb::RESULT_WRONG_RESULT);
  outcome.mutable_algorithm()->set_id(66);
  outcome.mutable_algorithm()->set_split_k(9);
  outcome.mutable_algorithm()->set_stages(ValueOf(Vocabulary::kStages, "64xauto").value_or(0));
  EXPECT_EQ(MatchKnownBug(call, outcome, 130100, 90).value_or(pb::KnownBug()).id(), "6580689");
  EXPECT_FALSE(MatchKnownBug(call, outcome, 130800, 90));
  EXPECT_FALSE(MatchKnownBug(call, outcome, 130100, 80));
  outcome.mutable_algorithm()->set_split_k(8);
  EXPECT_FALSE(MatchKnownBug(call, outcome, 130100, 90));
  outcome.mutable_algorithm()->set_split_k(7);  // A split of 1,646 is no whole number of stages.
  EXPECT_FALSE(MatchKnownBug(call, outcome, 130100, 90));
}

TEST(KnownBugs, AGroupedCallIsMatchedByItsGroups) {
  Call call = LtCall(0, 0, 0, type::kF32, type::kF32, 2);
  call.entry = Entry::cublasSgemmGroupedBatched;
  for (Matrix& x : call.matrices) x.ld = 0;
  call.beta = MakeScalar({1}, type::kF32);
  call.groups = {{4, 4, 4, 4, 4, 4, 2, 0, 0, call.alpha, call.beta}};
  pb::Outcome outcome;
  outcome.set_result(pb::RESULT_WRONG_RESULT);
  EXPECT_FALSE(MatchKnownBug(call, outcome, 130100, 90));
  call.groups[0].ldc = 0;
  EXPECT_EQ(MatchKnownBug(call, outcome, 130100, 90).value_or(pb::KnownBug()).id(), "5845724");
}

TEST(KnownBugs, OneFactMayStandInForAnother) {
  pb::Outcome outcome;
  outcome.set_result(pb::RESULT_NO_ALGORITHM);
  const auto fits = [&](int64_t n, int64_t batch) {
    return MatchKnownBug(LtCall(8, n, 8, type::kI8, type::kI32, batch), outcome, 130100, 90)
        .has_value();
  };
  EXPECT_TRUE(fits(65537, 1));
  EXPECT_TRUE(fits(8, 2));
  EXPECT_FALSE(fits(8, 1));
}

}  // namespace
}  // namespace gemmrepro
