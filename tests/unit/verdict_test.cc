#include "replay/diagnose/verdict.h"

#include <gtest/gtest.h>

#include <map>

#include "proto/read/manifest.h"
#include "replay/report/phrases.h"
#include "replay/report/reports.h"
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

  pb::Verdict VerdictAfter(const TrialResults& trials) const {
    return ReportOn("replay", "x", manifest_, trials).verdict();
  }

  pb::Cause Cause() const { return VerdictAfter({}).cause(); }

  pb::Manifest manifest_;
  Call call_ = LtCall(8, 8, 8, type::kF16, type::kF16);
};

TEST_F(Verdicts, OneWorkspaceOnTwoStreams) {
  call_.workspace_bytes = 4096;
  call_.pointers[Role::workspace].address = AddressOf(Role::workspace);
  Add(call_, pb::TRIGGER_NONE).set_workspace(1);
  pb::Observation& second = Add(call_, pb::TRIGGER_WRONG_RESULT);
  second.set_workspace(1);
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_BUG);
  second.set_stream(1);
  EXPECT_EQ(Cause(), pb::CAUSE_WORKSPACE_LIFETIME);
  TrialResults judged;
  judged.machine.emplace().set_no_gpu("there is none");
  judged.outcome.emplace().set_result(pb::RESULT_WRONG_RESULT);
  EXPECT_EQ(VerdictAfter(judged).cause(), pb::CAUSE_WORKSPACE_LIFETIME);
  second.mutable_confirmation()->set_wrong(3);
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_BUG);
}

TEST_F(Verdicts, AWorkspaceThatWasFreed) {
  call_.workspace_bytes = 4096;
  call_.pointers[Role::workspace] = {AddressOf(Role::workspace), 0, Memory::kNotCuda};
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

TEST_F(Verdicts, AFullGpuOutranksALibraryThatHoldsPtxForIt) {
  manifest_.mutable_environment()->add_gpus()->set_compute_capability(120);
  pb::Observation& observed = Add(call_, pb::TRIGGER_STATUS);
  observed.set_status(status::kAllocFailed);
  observed.set_free_bytes(kMiB);
  observed.set_cublas_version(CublasVersion(12, 4));
  EXPECT_EQ(Cause(), pb::CAUSE_OUT_OF_MEMORY);
  observed.set_cublas_version(CublasVersion(10));
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_TOO_OLD);
}

TEST_F(Verdicts, ALibraryOlderThanItsGpuIsSuspectedBeforeABug) {
  manifest_.mutable_environment()->add_gpus()->set_compute_capability(120);
  pb::Observation& observed = Add(call_, pb::TRIGGER_WRONG_RESULT);
  observed.set_cublas_version(CublasVersion(12, 4));
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_TOO_OLD);
  EXPECT_EQ(VerdictAfter({}).confidence(), pb::CONFIDENCE_POSSIBLE);
  observed.set_cublas_version(CublasVersion(12, 8));
  EXPECT_EQ(Cause(), pb::CAUSE_LIBRARY_BUG);
}

// A GEMM that may have faulted, then one that meets the fault. Both pass in a replay.
class FaultVerdicts : public Verdicts {
 protected:
  FaultVerdicts() {
    Add(call_, pb::TRIGGER_NONE);
    Add(call_, pb::TRIGGER_DEVICE_FAULT).set_error_before(cuda_error::kIllegalAddress);
  }

  pb::Cause CauseAfterPasses() const {
    TrialResults trials;
    trials.outcome.emplace().set_result(pb::RESULT_PASSED);
    trials.outcomes.assign(manifest_.events_size(), *trials.outcome);
    return VerdictAfter(trials).cause();
  }
};

TEST_F(FaultVerdicts, ReplaysDoNotClearAKernelThatIsAGemm) {
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_EARLIER_KERNEL);
  manifest_.mutable_process()->set_faulting_kernel("nvjet_tst_64x8");
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_UNDETERMINED);
}

TEST_F(FaultVerdicts, TheNameOfAnotherKernelSettlesAnyGap) {
  manifest_.mutable_gaps()->set_calls_dropped(true);
  manifest_.mutable_gaps()->set_calls_in_graphs(3);
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_UNDETERMINED);
  manifest_.mutable_process()->set_faulting_kernel("index_kernel");
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_EARLIER_KERNEL);
}

TEST_F(FaultVerdicts, AListOfTheFirstReleaseMayHaveBeenCut) {
  while (manifest_.events_size() < 32)
    Add(call_, pb::TRIGGER_DEVICE_FAULT).set_error_before(cuda_error::kIllegalAddress);
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_UNDETERMINED);
  manifest_.mutable_gaps();
  EXPECT_EQ(CauseAfterPasses(), pb::CAUSE_EARLIER_KERNEL);
}

TEST_F(Verdicts, AWiderReductionIsAdvisedOnlyWhereTheResultFits) {
  const auto advises_reduction = [&](double expected, std::optional<int> scheme) {
    call_.algorithm.present = scheme.has_value();
    call_.algorithm.config[Knob::reduction] = scheme.value_or(0);
    Add(call_, pb::TRIGGER_NON_FINITE_OUTPUT);
    TrialResults trials;
    trials.outcome.emplace().set_result(pb::RESULT_NON_FINITE);
    trials.outcome->mutable_judgement()->mutable_first_bad()->set_expected(expected);
    return VerdictAfter(trials).advice().starts_with("Reduce in the compute type");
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

}  // namespace
}  // namespace gemmrepro
