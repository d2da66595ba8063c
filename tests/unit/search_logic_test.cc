// The search logic against scripted outcomes, in virtual time.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/base/text.h"
#include "replay/report/rule_words.h"
#include "replay/search/logic/algorithm_search.h"
#include "replay/search/logic/intervals.h"
#include "replay/search/logic/learn.h"
#include "replay/search/logic/shrink.h"

namespace gemmrepro {
namespace {

using Predicate = std::function<bool(const Config&)>;

Config Make(int id, int tile, int split_k, int reduction, int custom = 0, int stages = 0,
            int cluster = 0) {
  return {{id, tile, split_k, reduction, 0, custom, stages, 0, cluster}};
}

// Shaped like an H100's: one huge id, three with every reduction, and some tiny ones.
std::vector<Config> Space(bool full_size = false) {
  std::vector<int> splits = {48, 64, 128};
  for (int s = full_size ? 32 : 12; s > 0; --s) splits.insert(splits.begin(), s);
  std::vector<Config> space;
  for (int s : splits) {
    for (int tile = 1; tile <= (full_size ? 423 : 16); ++tile) {
      for (int custom = 0; custom < 2 + tile % 3; ++custom) {
        for (int cluster = 2; cluster < (full_size ? 11 : 5); ++cluster) {
          space.push_back(Make(66, tile, s, s > 1 ? 2 : 0, custom, 35, cluster));
        }
      }
    }
    for (int id : {21, 23, 24}) {
      for (int pair = 0; pair < (full_size ? 35 : 8); ++pair) {
        for (int reduction : {0, 1, 2, 4}) {
          if ((s == 1) != (reduction == 0)) continue;
          space.push_back(Make(id, 5 + pair / 2, s, reduction, 0, 10 + pair % 3));
        }
      }
    }
    space.push_back(Make(2, 0, s, s > 1 ? 2 : 0));
  }
  for (int custom = 0; custom < 20; ++custom) space.push_back(Make(13, 0, 1, 0, custom));
  for (int id : {0, 1, 31}) space.push_back(Make(id, 3, 1, 0));
  return space;
}

struct World {
  Predicate fails;
  std::optional<Config> start = std::nullopt;
  double failure_seconds = 3e-4;
  double rate = 1;
  double budget = 5;
  bool exhaustive = false;
  size_t interrupt_after = SIZE_MAX;
  std::function<std::optional<Tried>(const Config&)> otherwise = nullptr;
  double now = 0;
  std::vector<Config> log = {};

  // Also checks what every result promises.
  AlgorithmResult Search(const std::vector<Config>& space) {
    std::mt19937 random(1);
    const auto answer = [&](const Config& config) -> Tried {
      if (log.size() >= interrupt_after) return {Label::kNotRun, 0};
      log.push_back(config);
      if (otherwise && otherwise(config)) return *otherwise(config);
      if (fails(config) && random() % 1000 < rate * 1000) return {Label::kFail, failure_seconds};
      return {Label::kPass, 3e-4};
    };
    const auto run = [&](std::span<const Config> configs) {
      std::vector<Tried> answers;
      for (const Config& config : configs) now += answers.emplace_back(answer(config)).seconds;
      return answers;
    };
    const AlgorithmResult result =
        SearchAlgorithms({space, start, run, [&] { return budget - now; },
                          [&] { return log.size() >= interrupt_after; }, exhaustive});
    size_t runs = 0;
    for (const TriedConfig& tried : result.tried) {
      runs += tried.runs;
      EXPECT_EQ(tried.label == Label::kFail, tried.failures > 0);
      if (result.rule && (tried.label == Label::kPass || tried.label == Label::kFail)) {
        EXPECT_EQ(result.rule->Matches(tried.config), tried.label == Label::kFail);
      }
    }
    EXPECT_EQ(runs, log.size());
    return result;
  }
};

std::string Text(const AlgorithmResult& result) {
  return result.rule ? RuleText(*result.rule) : "no rule";
}

bool DropsTail(const Config& config) {
  const int s = config[Knob::split_k];
  return config[Knob::id] == 66 && 11528 % s != 0 && 11528 / s % 64 == 0;
}

bool Is66(const Config& config) { return config[Knob::id] == 66; }

// A clause around `seed` over up to `knobs` random knobs, with a band of split-K if asked.
Clause Plant(const std::vector<Config>& space, const Config& seed, int knobs, bool band,
             std::mt19937& random) {
  std::set<Knob> named;
  if (random() % 4 != 0) named.insert(Knob::id);
  if (band) named.insert(Knob::split_k);
  constexpr std::array kVaried = {Knob::tile,   Knob::split_k, Knob::reduction,
                                  Knob::custom, Knob::stages,  Knob::cluster_shape};
  for (int i = 0; i < knobs; ++i) named.insert(kVaried[random() % kVaried.size()]);
  Clause clause;
  for (Knob knob : named) {
    std::set<int32_t> values = {seed[knob]};
    const bool is_band = band && knob == Knob::split_k;
    for (size_t i = is_band ? 2 : random() % 3; i > 0; --i) {
      values.insert(space[random() % space.size()][knob]);
    }
    clause.conditions.push_back({knob, {values.begin(), values.end()}, is_band, false, {}});
  }
  return clause;
}

TEST(AlgorithmSearch, RecoversPlantedRules) {
  enum Kind { kConjunction, kBand, kTwoClauses, kFlaky, kCrashing, kHanging, kKinds };
  constexpr int kRules = 200;
  const std::vector<Config> space = Space();
  int recovered = 0;
  std::string misses;
  for (int i = 0; i < kRules; ++i) {
    std::mt19937 random(i);
    const int kind = i % kKinds;
    const auto any = [&] { return space[random() % space.size()]; };
    const Config start = any();
    Rule planted{{Plant(space, start, kind == kBand ? 1 : 2, kind == kBand, random)}};
    // The start gives no hint of this clause.
    if (kind == kTwoClauses) planted.clauses.push_back(Plant(space, any(), 2, false, random));
    World world{[&](const Config& config) { return planted.Matches(config); }, start};
    if (kind == kFlaky) world.rate = 0.25 + 0.1 * static_cast<double>(random() % 7);
    if (kind == kCrashing || kind == kHanging) {
      world.failure_seconds = kind == kCrashing ? 0.5 : 10;
      world.budget = 100 * world.failure_seconds;
    }
    const AlgorithmResult result = world.Search(space);
    EXPECT_LT(world.now, 1.2 * world.budget) << i;
    if (result.rule && std::ranges::all_of(space, [&](const Config& config) {
          return result.rule->Matches(config) == planted.Matches(config);
        })) {
      ++recovered;
    } else {
      misses += Format("{}: {} came out as {}\n", i, RuleText(planted), Text(result));
    }
  }
  RecordProperty("recovered", recovered);
  EXPECT_GE(recovered, kRules * 95 / 100) << misses;
}

TEST(AlgorithmSearch, FindsTheDroppedTailAtFullSize) {
  World world{DropsTail, Make(66, 20, 9, 2, 1, 35, 3)};
  const AlgorithmResult result = world.Search(Space(true));
  EXPECT_EQ(Text(result), "algorithm 66 with split-K 9, 10, 12, 15, 18, 20 or 30");
  EXPECT_TRUE(result.finished);
  EXPECT_LT(world.now, 2.5);
  EXPECT_GT(result.survived_failing, 100);
  EXPECT_FALSE(result.failure_rate);
  EXPECT_EQ(result.nearest_passing, Make(66, 20, 8, 2, 1, 35, 3));
}

TEST(AlgorithmSearch, NamesAFaultingIdFromAFewCostlyTrials) {
  World world{Is66, Make(66, 3, 1, 0, 0, 35, 2), 0.5};
  const AlgorithmResult result = world.Search(Space());
  EXPECT_EQ(Text(result), "algorithm 66");
  EXPECT_LT(world.now, 5.6);
  EXPECT_FALSE(result.finished);
  EXPECT_GE(result.survived_failing, 5);
  EXPECT_EQ(result.nearest_passing, Make(31, 3, 1, 0));
}

TEST(AlgorithmSearch, CountsSplitKAndItsReductionAsOneChange) {
  World world{[](const Config& c) { return Is66(c) && c[Knob::split_k] > 1; },
              Make(66, 3, 128, 2, 0, 35, 2)};
  const AlgorithmResult result = world.Search(Space());
  EXPECT_EQ(Text(result), "algorithm 66 with reduction compute_type");
  EXPECT_EQ(result.nearest_passing, Make(66, 3, 1, 0, 0, 35, 2));
}

TEST(AlgorithmSearch, CoversEverythingAndNothing) {
  World all{[](const Config&) { return true; }}, none{[](const Config&) { return false; }};
  const AlgorithmResult failing = all.Search(Space()), passing = none.Search(Space());
  EXPECT_EQ(Text(failing), "every configuration");
  EXPECT_FALSE(failing.nearest_passing);
  EXPECT_EQ(Text(passing), "no configuration");
  EXPECT_FALSE(passing.anchor);
  EXPECT_TRUE(World{Is66}.Search({}).tried.empty());
}

TEST(AlgorithmSearch, StartMayPassAndMayBeUnlisted) {
  World passing{DropsTail, Make(99, 1, 1, 0)};
  const AlgorithmResult result = passing.Search(Space());
  EXPECT_EQ(result.tried[0].config, passing.start);
  EXPECT_EQ(Text(result), "algorithm 66 with split-K 9, 10 or 12");
  EXPECT_TRUE(DropsTail(result.anchor.value()));
  World failing{[](const Config& c) { return c[Knob::id] == 99; }, passing.start};
  EXPECT_EQ(Text(failing.Search(Space())), "algorithm 99");
}

TEST(AlgorithmSearch, OtherFailuresAndRefusalsConstrainNothing) {
  World world{DropsTail, Make(66, 3, 9, 2, 0, 35, 2)};
  world.otherwise = [](const Config& c) -> std::optional<Tried> {
    if (c[Knob::id] == 21) return Tried{Label::kOther, 0.5};
    if (c[Knob::tile] == 7) return Tried{Label::kRefused, 1e-5};
    return std::nullopt;
  };
  EXPECT_EQ(Text(world.Search(Space())), "algorithm 66 with split-K 9, 10 or 12");
  EXPECT_LT(world.now, 5.6);
}

TEST(AlgorithmSearch, ReportsAFlakyRate) {
  for (bool exhaustive : {false, true}) {
    World world{DropsTail, Make(66, 3, 9, 2, 0, 35, 2), 3e-4, 0.3, 5, exhaustive};
    const AlgorithmResult result = world.Search(Space());
    EXPECT_EQ(Text(result), "algorithm 66 with split-K 9, 10 or 12");
    EXPECT_NEAR(result.failure_rate.value_or(1), 0.3, 0.15);
  }
}

TEST(AlgorithmSearch, TriesEveryIdPastTheBudgetUnlessInterrupted) {
  World late{Is66};
  late.budget = 0;
  EXPECT_EQ(late.Search(Space()).tried.size(), 9U);
  for (size_t trials : {0, 3, 70, 400}) {
    World world{DropsTail, Make(66, 3, 9, 2, 0, 35, 2)};
    world.interrupt_after = trials;
    const AlgorithmResult result = world.Search(Space());
    EXPECT_FALSE(result.finished);
    EXPECT_TRUE(result.rule);
  }
}

TEST(AlgorithmSearch, ExhaustiveRunsEverythingInOrder) {
  const std::vector<Config> space = Space();
  World world{DropsTail, space[100], 3e-4, 1, 0, true};
  EXPECT_EQ(Text(world.Search(space)), "algorithm 66 with split-K 9, 10 or 12");
  world.log.resize(space.size());
  EXPECT_EQ(world.log, space);
}

TEST(AlgorithmSearch, StatesNoRuleForScatteredFailures) {
  World world{[](const Config& config) {
    uint64_t hash = 0;
    for (int32_t value : config) hash = (hash ^ hash >> 29 ^ value) * 0x9E3779B97F4A7C15;
    return hash >> 61 == 0;
  }};
  const AlgorithmResult result = world.Search(Space());
  EXPECT_FALSE(result.rule);
  EXPECT_TRUE(result.nearest_passing);
}

TEST(LearnRule, ChoosesTheShortestWording) {
  const auto learn = [](const Predicate& fails) {
    std::vector<Config> failing, passing;
    for (const Config& config : Space()) {
      if (config[Knob::tile] == 5) (fails(config) ? failing : passing).push_back(config);
    }
    return RuleText(LearnRule(failing, passing).value());
  };
  EXPECT_EQ(learn([](const Config& c) { return c[Knob::stages] == 35; }), "algorithm 66");
  EXPECT_EQ(learn([](const Config& c) { return c[Knob::split_k] > 3 && c[Knob::split_k] < 50; }),
            "split-K 4 to 48");
  EXPECT_EQ(learn([](const Config& c) { return c[Knob::split_k] != 7; }), "split-K other than 7");
  EXPECT_EQ(learn([](const Config& c) { return c[Knob::id] < 24 && (c[Knob::reduction] & 5); }),
            "algorithm 21 or 23 with reduction in_place or output_type");
  EXPECT_EQ(learn([](const Config& c) { return c[Knob::id] == 21 || c[Knob::split_k] == 3; }),
            "algorithm 21; or split-K 3");
}

IntervalProbe Probing(const std::function<int(int64_t)>& kind, int& rounds) {
  return [kind, &rounds](std::span<const int64_t> sizes) {
    ++rounds;
    std::vector<int> kinds;
    for (int64_t size : sizes) kinds.push_back(kind(size));
    return kinds;
  };
}

int Steps(int64_t size) { return size < 100 ? 0 : size < 36896 ? 1 : size < 36897 ? 2 : 3; }
bool Never() { return false; }

TEST(Intervals, FindsEveryEdgeInFewRounds) {
  int rounds = 0;
  const std::vector<Interval> expected = {
      {0, 99, 0, true}, {100, 36895, 1, true}, {36896, 36896, 2, true}, {36897, 1 << 20, 3, true}};
  EXPECT_EQ(FindIntervals({{0, 1 << 20}}, Probing(Steps, rounds), Never), expected);
  EXPECT_LE(rounds, 22);
}

TEST(Intervals, LeavesGapsWhereItDoesNotKnow) {
  int rounds = 0;
  const std::vector<Interval> stopped = {{0, 64, 0, false}, {128, 256, 1, false}};
  EXPECT_EQ(FindIntervals({{0, 256}}, Probing(Steps, rounds), [&] { return rounds == 3; }),
            stopped);
  const std::vector<Interval> skipped = {{0, 0, 0, false}, {20, 20, 0, false}};
  const auto skips = [](int64_t size) { return size == 10 ? -1 : 0; };
  EXPECT_EQ(FindIntervals({{0, 10, 20}}, Probing(skips, rounds), Never), skipped);
  EXPECT_TRUE(FindIntervals({}, Probing(Steps, rounds), Never).empty());
}

TEST(Intervals, DoesNotConfirmNoise) {
  int rounds = 0, trials = 0;
  const auto noise = [&](int64_t) { return trials++; };
  for (const Interval& interval : FindIntervals({{0, 1 << 30}}, Probing(noise, rounds), Never)) {
    EXPECT_FALSE(interval.edge_confirmed);
  }
  EXPECT_LT(trials, 50'000);
}

TEST(Intervals, WorkspaceSizesAreFewAndSurroundNeeds) {
  const std::vector<int64_t> sizes = WorkspaceSizes(1000, {{36880}});
  for (int64_t size : {0, 1000, 36879, 36880, 36896}) EXPECT_EQ(std::ranges::count(sizes, size), 1);
  EXPECT_EQ(sizes.back(), 64 << 20);
  std::vector<int64_t> needs = {-1, INT64_MAX};
  for (int i = 0; i < 5000; ++i) needs.push_back(i * 1000);
  const std::vector<int64_t> many = WorkspaceSizes(INT64_MAX, needs);
  EXPECT_TRUE(std::ranges::is_sorted(many));
  EXPECT_EQ(many.front(), 0);
  EXPECT_LT(many.size(), 400U);
}

TEST(Intervals, FindsOneEdgeInEitherDirection) {
  EXPECT_EQ(FindEdge((1 << 30) + 8, 64, 8, [](int64_t v) { return v >= 1 << 29; }),
            (Edge{1 << 29, (1 << 29) - 8}));
  EXPECT_EQ(FindEdge(2, 1001, 4, [](int64_t v) { return v < 1000; }), (Edge{998, 1001}));
  EXPECT_EQ(FindEdge(0, 100, 1, [](int64_t) { return std::nullopt; }), (Edge{0, 100}));
}

// Failing trials cost half a second, and the others 2 ms.
Size ShrinkInTime(Size start, const std::function<bool(Size)>& fails, double budget = 15) {
  double now = 0;
  std::set<Size> seen = {start};
  const auto still_fails = [&](Size size) {
    EXPECT_TRUE(seen.insert(size).second);
    now += fails(size) ? 0.5 : 0.002;
    return fails(size);
  };
  return Shrink(start, still_fails, [&] { return now >= budget; });
}

TEST(Shrink, FindsASparseFailure) {
  const auto fails = [](Size s) {
    return s.m % 8 == 0 && s.k % 8 == 0 && s.k % 9 != 0 && s.k / 9 % 64 == 0 && s.k / 9 > 0;
  };
  EXPECT_EQ(ShrinkInTime({32, 32, 11528, 1}, fails), (Size{8, 1, 584, 1}));
}

TEST(Shrink, FindsThresholds) {
  EXPECT_EQ(ShrinkInTime({64, 100000, 64, 7}, [](Size s) { return s.n > 65536; }),
            (Size{1, 65537, 1, 1}));
  EXPECT_EQ(ShrinkInTime({300000000, 8, 8, 1}, [](Size s) { return s.m >= 1 << 27; }),
            (Size{1 << 27, 1, 1, 1}));
  EXPECT_EQ(ShrinkInTime({8, 8, 900000, 1}, [](Size s) { return s.k > 70001 && s.k % 8 == 0; }),
            (Size{1, 1, 70008, 1}));
}

TEST(Shrink, MovesTiedDimensionsTogether) {
  EXPECT_EQ(ShrinkInTime({512, 512, 64, 1}, [](Size s) { return s.m == s.n && s.m >= 16; }),
            (Size{16, 16, 1, 1}));
}

TEST(Shrink, KeepsWhatItCannotShrink) {
  const auto always = [](Size) { return true; };
  EXPECT_EQ(ShrinkInTime({9, 9, 9, 9}, always, 0), (Size{9, 9, 9, 9}));
  EXPECT_EQ(ShrinkInTime({-1, 9, 0, 9}, always), (Size{-1, 1, 0, 1}));
}

}  // namespace
}  // namespace gemmrepro
