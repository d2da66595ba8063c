#include "core/case/sequence.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace gemmrepro {
namespace {

using enum Verb;
using testing::HasSubstr;
using testing::Optional;

// Step 0 runs on stream 1, and step 1 on stream 2.
Sequence TwoCallsAround(const Sequence& between) {
  Sequence sequence = {{kCall, 1, 0}};
  sequence.insert(sequence.end(), between.begin(), between.end());
  sequence.push_back({kCall, 2, 1});
  return sequence;
}

Sequence InGraph(Sequence sequence) {
  sequence.insert(sequence.begin(), {kBeginCapture, 1, 7});
  sequence.push_back({kEndCapture, 1, 7});
  return sequence;
}

Sequence Launched(Sequence sequence) {
  sequence.push_back({kLaunch, 3, 7});
  return sequence;
}

TEST(Sequence, AFlawNamesItsAction) {
  EXPECT_THAT(FlawOf({{kCall, 1, 2}}, 2), Optional(HasSubstr("action 1 makes a call")));
  EXPECT_THAT(FlawOf(TwoCallsAround({{kWait, 2, 5}}), 2), Optional(HasSubstr("action 2 waits")));
  EXPECT_THAT(FlawOf(InGraph(TwoCallsAround({{kSync, 1}})), 2),
              Optional(HasSubstr("action 3 cannot be captured")));
  EXPECT_THAT(FlawOf(Launched(TwoCallsAround({})), 2), Optional(HasSubstr("launches no graph")));
  EXPECT_THAT(FlawOf(TwoCallsAround({{kBeginCapture, 1, 7}}), 2),
              Optional(HasSubstr("never ends")));
  EXPECT_THAT(FlawOf({{kSync, 1}}, 2), Optional(HasSubstr("no call")));
  EXPECT_THAT(FlawOf(TwoCallsAround(Sequence(kMaxActions, {kSync, 1})), 2),
              Optional(HasSubstr("more than 256")));
}

TEST(Sequence, OnlyAWaitOfTheSecondForTheFirstOrdersTwoCalls) {
  const auto races = [](const Sequence& between) {
    return MayRunTogether(TwoCallsAround(between), 0, 1);
  };
  EXPECT_TRUE(races({}));
  EXPECT_TRUE(races({{kMark, 2, 1}, {kWait, 1, 1}}));
  EXPECT_TRUE(races({{kSync, 2}}));
  EXPECT_FALSE(races({{kSync, 1}}));
  EXPECT_FALSE(races({{kMark, 1, 1}, {kWait, 2, 1}}));
  EXPECT_FALSE(races({{kMark, 1, 1}, {kWait, 3, 1}, {kMark, 3, 2}, {kWait, 2, 2}}));
}

TEST(Sequence, CallsInAGraphRaceOnlyOnceItIsLaunched) {
  const Sequence captured = InGraph(TwoCallsAround({}));
  EXPECT_FALSE(MayRunTogether(captured, 0, 1));
  EXPECT_TRUE(MayRunTogether(Launched(captured), 0, 1));
}

TEST(Sequence, TheCallsOfADroppedGraphRunWhereItWasLaunched) {
  Sequence sequence = InGraph({{kCall, 1, 0}});
  sequence.push_back({kFree, 0, 0, Role::a});
  EXPECT_EQ(Without(Launched(sequence), 0), (Sequence{{kFree, 0, 0, Role::a}, {kCall, 3, 0}}));
}

TEST(Sequence, DroppingAnyActionLeavesNoFlawWhileACallIsLeft) {
  constexpr uint32_t kSteps = 4;
  std::mt19937 random(17);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto below = [&](uint32_t end) { return static_cast<uint32_t>(random() % end); };
  int sound = 0;
  for (int round = 0; round < 100'000; ++round) {
    Sequence sequence(2 + below(5));
    for (Action& action : sequence) action = {static_cast<Verb>(below(8)), below(3), below(2)};
    if (FlawOf(sequence, kSteps)) continue;
    ++sound;
    for (size_t i = 0; i < sequence.size(); ++i) {
      const Sequence shorter = Without(sequence, i);
      ASSERT_LT(shorter.size(), sequence.size());
      ASSERT_EQ(FlawOf(shorter, kSteps).has_value(), StepsOf(shorter).empty());
    }
  }
  EXPECT_GT(sound, 1000);
}

}  // namespace
}  // namespace gemmrepro
