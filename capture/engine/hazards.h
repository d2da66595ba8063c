// Writes the bundles of what only the timeline shows: two GEMMs that race, and a graph that is
// launched after a buffer of one of its GEMMs was freed. Safe from any thread.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/bundling/sequences.h"
#include "capture/engine/reporter.h"
#include "core/base/clock.h"

namespace gemmrepro {

class Hazards {
 public:
  explicit Hazards(Reporter& reporter) : reporter_(reporter) {}

  void ReportRace(const Race& race);

  // The first GEMM of the graph whose memory is still gone. It is journaled, so that it is the
  // subject of the fault which is likely to follow.
  std::unique_ptr<Event> FindStaleGemm(const Driver& cuda, GraphLaunch& launch);
  // Freed memory need not fault. Such a GEMM gets a bundle of its own, once it has run without.
  void AwaitEndOf(const Launched& launched, Event stale_gemm);
  void ReportStaleGemms(bool even_if_running);

  // Returns whether any had gone unhooked until now, and so may have ordered the streams unseen.
  bool HookNewLibraries();

 private:
  std::optional<Racer> RacerOf(const Writer& writer, const std::vector<Event>& history) const;

  Reporter& reporter_;
  std::atomic<bool> has_stale_gemms_ = false;
  std::mutex mutex_;  // For all that follows.
  std::vector<std::pair<Launched, Event>> stale_gemms_;
  int64_t races_ = 0;
  double seconds_on_races_ = 0;
  const double start_ = Now();
};

}  // namespace gemmrepro
