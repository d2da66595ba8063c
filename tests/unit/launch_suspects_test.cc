#include "capture/bundling/launch_suspects.h"

#include <gtest/gtest.h>

#include <memory>

namespace gemmrepro {
namespace {

// A stream that has run `first` and `second`, and is still at `third`.
class ThreeLaunches : public testing::Test {
 protected:
  ThreeLaunches() {
    for (const char* kernel : {"first", "second", "third"})
      log_->Add({.name_or_gemms = names_->Add(NameKind::kKernelOfProgram, kernel)}, 0);
    log_->streams[0].finished = 2;
    log_->saw_gemm_launch = 1;
  }

  std::unique_ptr<Names> names_ = std::make_unique<Names>();
  std::unique_ptr<TimelineLog> log_ = std::make_unique<TimelineLog>();
};

TEST_F(ThreeLaunches, ADumpOfTheUnfinishedKernelChangesNothing) {
  ReopenLaunchOf("third", *names_, *log_);
  EXPECT_EQ(UnfinishedLaunches(*log_, -1).size(), 1);
  EXPECT_TRUE(log_->is_whole());
}

TEST_F(ThreeLaunches, ADumpOfAFinishedKernelReopensItAndClearsNoGemm) {
  ReopenLaunchOf("second", *names_, *log_);
  EXPECT_EQ(UnfinishedLaunches(*log_, -1).at(0).order, 2);
  EXPECT_FALSE(log_->is_whole());
}

}  // namespace
}  // namespace gemmrepro
