#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/case/builder.h"
#include "core/case/edits.h"
#include "replay/search/hunt/isolate.h"
#include "replay/search/hunt/kinds.h"
#include "replay/search/hunt/plainer.h"
#include "replay/search/hunt/random_calls.h"
#include "replay/search/logic/release_search.h"
#include "tests/unit/scripted_lab.h"

namespace gemmrepro {
namespace {

using enum Trait;
using ::testing::ElementsAre;

Traits TraitSet(std::initializer_list<Trait> list) {
  Traits traits;
  for (const Trait trait : list) traits.Add(trait);
  return traits;
}

std::vector<Case> SomeRandomCalls(int batches) {
  pb::HuntPlan plan;
  plan.set_largest_side(4096);
  RandomCalls source(plan, 7, ScriptedLab(AlwaysRight).Hello());
  std::vector<Case> calls;
  for (int number = 0; number < batches; ++number) {
    for (Prey& prey : source.Batch(number).value_or(std::vector<Prey>()))
      calls.push_back(std::move(prey.call.subject));
  }
  return calls;
}

TEST(Hunt, EachTraitOfRandomCallsCanBeTakenAway) {
  Traits seen;
  Traits removed;
  for (const Case& drawn : SomeRandomCalls(8)) {
    const Case subject = WithAlgorithm(drawn, {{1, 0, /*split_k=*/3, reduction::kInPlace}});
    const Traits traits = TraitsOf(CallOf(subject));
    seen = seen | traits;
    for (const Trait trait : (traits - removed).List()) {
      const Call plainer = CallOf(WithoutTrait(subject, trait));
      removed.Add(trait, CheckCall(plainer).empty() && !TraitsOf(plainer).Has(trait));
    }
  }
  EXPECT_EQ(seen.List().size(), kTraits.size());
  EXPECT_THAT((seen - removed).List(), ElementsAre(kGroups));
}

// Whatever else a random call has, what is left must be the planted trigger.
TEST(Hunt, IsolationFindsTheTraitsThatAFailureNeeds) {
  const std::vector<Case> calls = SomeRandomCalls(2);
  for (const Traits trigger : {TraitSet({kBatch, kTransposedB}), TraitSet({kMisalignedA}),
                               TraitSet({kRaggedN, kGelu}), TraitSet({kReadsC, kUnalignedLdd})}) {
    int isolated = 0;
    for (const Case& subject : calls) {
      if (!IsLt(subject.call().entry) || !TraitsOf(CallOf(subject)).HasAll(trigger)) continue;
      ScriptedLab lab([&](const Call& call, const Config& /*config*/) {
        return WrongIf(TraitsOf(call).HasAll(trigger));
      });
      Experiment experiment(lab, {subject});
      const Isolated found = Isolate(experiment, Confirm(experiment), Coverage::kQuick);
      EXPECT_TRUE(TraitsOf(CallOf(found.subject)).HasAll(trigger));
      EXPECT_EQ(found.needs.Last().List(), trigger.Last().List());
      isolated += found.needs == trigger ? 1 : 0;
    }
    EXPECT_GT(isolated, 10);
  }
}

pb::Kind KindWith(int algorithm, Traits needs, Traits untested = {},
                  pb::Result result = pb::RESULT_DEVICE_FAULT) {
  pb::Kind kind;
  pb::Sign& sign = *kind.add_signs();
  sign.mutable_manner()->set_result(result);
  sign.set_algorithm(algorithm);
  sign.set_needs(needs.bits);
  sign.set_untested(untested.bits);
  return kind;
}

// These are the forms in which an H100 has shown one bug.
TEST(Hunt, OneBugIsOneKindUnderAnyAlgorithm) {
  const Traits apart = TraitSet({kSeparateC, kLdsDiffer});
  const pb::Kind first = KindWith(21, TraitSet({kUnalignedLdd}), apart);
  for (const pb::Kind& other :
       {KindWith(23, TraitSet({kUnalignedLdd, kNarrowReduction}), apart),
        KindWith(23, TraitSet({kRaggedM, kLdsDiffer}), TraitSet({kSeparateC, kUnalignedLdd})),
        KindWith(21, TraitSet({kUnalignedLdd}), apart, pb::RESULT_WRONG_RESULT)}) {
    EXPECT_TRUE(SameKind(first, other));
    EXPECT_TRUE(SameKind(other, first));
  }
}

TEST(Hunt, OtherTriggersAreOtherKinds) {
  const pb::Kind first = KindWith(21, TraitSet({kBatch}));
  EXPECT_FALSE(SameKind(first, KindWith(23, TraitSet({kBatch, kBias}))));
  EXPECT_FALSE(SameKind(first, KindWith(21, TraitSet({kGelu}))));
  EXPECT_FALSE(SameKind(first, KindWith(23, TraitSet({kBatch}), {}, pb::RESULT_WRONG_RESULT)));
}

// One letter for each release: it passes, fails, or decides nothing.
ReleaseRange RangeIn(std::string_view releases, size_t anchor, int& tries) {
  return SearchReleases(std::vector<bool>(releases.size()), {anchor},
                        [&](size_t index) -> std::optional<bool> {
                          ++tries;
                          if (releases[index] == '?') return std::nullopt;
                          return releases[index] == 'F';
                        });
}

TEST(Releases, EveryRangeIsFoundByHalving) {
  constexpr size_t kCount = 31;
  for (size_t first = 0; first < kCount; ++first) {
    for (size_t end = first + 1; end <= kCount; ++end) {
      int tries = 0;
      const ReleaseRange range = RangeIn(
          std::string(kCount, 'p').replace(first, end - first, end - first, 'F'), first, tries);
      EXPECT_EQ(range.first_failing, first);
      EXPECT_EQ(range.last_passing_before, first > 0 ? std::optional(first - 1) : std::nullopt);
      EXPECT_EQ(range.first_fixed, end < kCount ? std::optional(end) : std::nullopt);
      EXPECT_LE(tries, 11);
    }
  }
}

TEST(Releases, OneThatDecidesNothingIsSteppedOver) {
  int tries = 0;
  const ReleaseRange range = RangeIn("??FF?F??pp", 3, tries);
  EXPECT_EQ(std::tuple(range.last_passing_before, range.first_failing, range.last_failing,
                       range.first_fixed),
            std::tuple(std::nullopt, 2, 5, 8));
  EXPECT_EQ(RangeIn("pp?p", 0, tries).first_failing, std::nullopt);
}

}  // namespace
}  // namespace gemmrepro
