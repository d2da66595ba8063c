// From real pointers to a Case, and through a bundle.
#include <gtest/gtest.h>

#include "capture/bundling/manifest.h"
#include "core/call/placement.h"
#include "core/case/lt_matmul.h"
#include "core/oracle/tolerance.h"
#include "proto/read/manifest.h"
#include "replay/report/reports.h"
#include "tests/unit/calls.h"

namespace gemmrepro {
namespace {

pb::Manifest Recorded(const std::vector<Call>& calls) {
  Incident incident{.trigger = pb::TRIGGER_DEVICE_FAULT, .subject = calls.size() - 1};
  for (const Call& call : calls) incident.events.push_back({call});
  return Parsed<pb::Manifest>(EncodeManifest(incident));
}

// f32, 8 x 8 x 8, with each matrix in an allocation of just its 256 bytes.
Call AllocatedCall() {
  Call call = LtCall(8, 8, 8, type::kF32, type::kF32);
  for (const Role role : kMatrixRoles)
    call.pointers[role] = {AddressOf(role), 256, Memory::kDevice};
  return call;
}

TEST(Cases, AliasingIsTwoOperandsWithOneBuffer) {
  Call call = LtCall(8, 8, 8, type::kF32, type::kF32);
  call.pointers[Role::a].address += 4;
  call.pointers[Role::b].address = call.pointers[Role::a].address + 36;
  for (const Case& made : {CaseOf(call), ReadCase(Recorded({call}))}) {
    const PerRole<Operand>& operands = made.subject().operands;
    EXPECT_EQ(operands[Role::b], (Operand{operands[Role::a].buffer, 36}));
    EXPECT_EQ(made.buffer(operands[Role::a].buffer).misalignment, 4);
    EXPECT_NE(operands[Role::d].buffer, operands[Role::a].buffer);
  }
}

TEST(Cases, NeighboursInOneBlockOfAnAllocatorHaveABufferEach) {
  Call call = AllocatedCall();
  call.pointers[Role::a].available = 512;
  call.pointers[Role::b].address = call.pointers[Role::a].address + 256;
  const Step step = CaseOf(call).subject();
  EXPECT_NE(step.operands[Role::a].buffer, step.operands[Role::b].buffer);
}

TEST(Cases, AShortAllocationIsASmallBufferThatDoesNotGrow) {
  Call call = AllocatedCall();
  call.pointers[Role::b].available = 200;
  const Case made = ReadCase(Recorded({call}));
  EXPECT_EQ(made.buffer(made.subject().operands[Role::b].buffer),
            (Buffer{.size = 200, .memory = Memory::kDevice, .grows = false}));
  EXPECT_TRUE(made.buffer(made.subject().operands[Role::a].buffer).grows);
  EXPECT_EQ(FirstOutOfBounds(CallOf(made)), Role::b);
}

TEST(Cases, BufferIdsLinkTheCallsOfABundle) {
  const Call first = AllocatedCall();
  Call second = AllocatedCall();
  second.pointers[Role::a] = first.pointers[Role::d];
  second.pointers[Role::d].address += 4096;
  second.pointers[Role::c].available = 1024;  // Another allocation, at the same address.
  pb::Manifest manifest = Recorded({first, second});
  const auto shared = [&](Role then, Role now) {
    const Case all = ReadCase(manifest);
    return all.steps[0].operands[then] == all.steps[1].operands[now];
  };
  EXPECT_TRUE(shared(Role::d, Role::a));
  EXPECT_TRUE(shared(Role::b, Role::b));
  EXPECT_FALSE(shared(Role::d, Role::d));
  EXPECT_FALSE(shared(Role::c, Role::c));
  EXPECT_EQ(OnlyStep(ReadCase(manifest), 1), OnlyStep(ReadCase(Recorded({second})), 0));

  // The first release wrote no ids.
  for (pb::Event& event : *manifest.mutable_events()) {
    for (pb::Buffer& buffer : *event.mutable_call()->mutable_buffers()) buffer.clear_id();
  }
  EXPECT_FALSE(shared(Role::b, Role::b));
}

TEST(Cases, EqualIdsInOneCallDoNotMakeAnAlias) {
  pb::Manifest manifest = Recorded({AllocatedCall(), AllocatedCall()});
  for (pb::Buffer& buffer : *manifest.mutable_events(1)->mutable_call()->mutable_buffers())
    buffer.set_id(1);
  EXPECT_FALSE(MayOverlap(CallOf(ReadCase(manifest)), Role::a, Role::b));
}

TEST(Cases, ABufferThatStopsBeingCudaMemoryWasFreed) {
  Call later = AllocatedCall();
  later.pointers[Role::a] = {.address = AddressOf(Role::a), .memory = Memory::kNotCuda};
  const auto summary = [](const pb::Manifest& manifest) {
    return ReportOn("inspect", "x", manifest).verdict().summary();
  };
  const pb::Manifest both = Recorded({AllocatedCall(), later});
  EXPECT_FALSE(FirstOutOfBounds(CallOf(ReadCase(both), 0)));
  EXPECT_EQ(FirstOutOfBounds(CallOf(OnlyStep(ReadCase(both), 1))), Role::a);
  EXPECT_NE(summary(both).find("A was freed"), std::string::npos);
  EXPECT_NE(summary(Recorded({later})).find("a host pointer, or it was freed"), std::string::npos);
}

TEST(Cases, Tf32IsForcedByTheBundleAndNotByItsReader) {
  pb::Manifest manifest = Recorded({AllocatedCall()});
  setenv("NVIDIA_TF32_OVERRIDE", "1", 1);
  EXPECT_EQ(ToleranceOf(CallOf(ReadCase(manifest))).input, 0);
  unsetenv("NVIDIA_TF32_OVERRIDE");
  pb::Pair& variable = *manifest.mutable_environment()->add_variables();
  variable.set_name("NVIDIA_TF32_OVERRIDE");
  variable.set_value("1");
  EXPECT_GT(ToleranceOf(CallOf(ReadCase(manifest))).input, 0);
}

TEST(Builder, MakesValidCallsOfEveryEntryPoint) {
  for (size_t i = 0; i < kEntries.size(); ++i) {
    const auto entry = static_cast<Entry>(i);
    if (!IsGemm(entry) || IsGrouped(FormOf(entry))) continue;
    const Size size{8, 12, 16, IsUnbatched(FormOf(entry)) ? 1 : 3};
    const int element = InfoOf(entry).element >= 0 ? InfoOf(entry).element : type::kBF16;
    const Case built = CallBuilder(entry, size, element).Transposes(op::kT, op::kN).Build();
    EXPECT_EQ(built.call().size(), size);
    EXPECT_TRUE(CheckCall(CallOf(built)).empty()) << kEntries[i].symbol;
    EXPECT_TRUE(CheckCall(CallOf(AsLtMatmul(built).value())).empty()) << kEntries[i].symbol;
  }
}

TEST(Results, CoreAndTheSchemaNumberThemAlike) {
  using enum Result;
  for (const auto& [ours, theirs] : {std::pair{kNotRun, pb::RESULT_NOT_RUN},
                                     {kPassed, pb::RESULT_PASSED},
                                     {kBadStatus, pb::RESULT_BAD_STATUS},
                                     {kNoAlgorithm, pb::RESULT_NO_ALGORITHM},
                                     {kWrongResult, pb::RESULT_WRONG_RESULT},
                                     {kNonFinite, pb::RESULT_NON_FINITE},
                                     {kOverrun, pb::RESULT_OVERRUN},
                                     {kDeviceFault, pb::RESULT_DEVICE_FAULT},
                                     {kCrash, pb::RESULT_CRASH},
                                     {kHang, pb::RESULT_HANG},
                                     {kInvalid, pb::RESULT_INVALID},
                                     {kNotJudged, pb::RESULT_NOT_JUDGED},
                                     {kImpossible, pb::RESULT_IMPOSSIBLE},
                                     {kRejected, pb::RESULT_REJECTED}})
    EXPECT_EQ(static_cast<int>(ours), theirs);
}

}  // namespace

}  // namespace gemmrepro
