// --nan: scans each output in the program's own stream, and never waits for the answer.
//
// A scan reports only what is bad. So the host knows that one was finite only once it is sure to
// have run: after the launch queue has turned over, after a wait, or once a later one has reported.
// It is then settled, in order.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "capture/bundling/incident.h"
#include "capture/checks/nan_episode.h"
#include "capture/checks/resources.h"

namespace gemmrepro {

class NanWatch {
 public:
  // Where a scan reports, as the device sees it.
  struct Ticket {
    ScanFlags* flags = nullptr;
    uint32_t* alarm = nullptr;
    uint64_t number = 0;
  };

  // A call whose scan has not been read. Its repeats share the event.
  struct Scanned {
    std::shared_ptr<const Event> event;
    int64_t sequence = 0;
    Origin origin;
  };

  struct News {
    std::vector<Incident> incidents;  // With only their trigger and call.
    // The signatures and triggers of those, new or earlier, that the job has got over.
    std::vector<std::pair<uint64_t, unsigned>> recovered;
  };

  explicit NanWatch(Counters& counters) : counters_(counters) {}

  Ticket Enrol(const CheckContext& context, Scanned call);
  // For a scan that goes into a graph, and runs with each launch. It has no flags if there are too
  // many.
  Ticket EnrolCaptured(const CheckContext& context, const Event& event);
  // Before it. The graph holds the GEMMs with these numbers.
  void NoteGraphLaunch(uint64_t executable, std::pair<int64_t, int64_t> gemms);
  // The host has waited for this scan. With `has_operands`, each episode gets a bundle as it
  // begins.
  void NoteFinished(Ticket ticket, bool has_operands);

  bool has_news() const;
  // `all_have_run` is given after a wait for the whole GPU. What is bad then has lasted.
  News Collect(bool all_have_run);

 private:
  // More than the launch queue can hold.
  static constexpr size_t kPending = 1024;
  static constexpr size_t kMostCaptured = 1 << 16;

  struct Board {
    uint32_t alarm;
    uint32_t alarm_in_graph;
    std::array<ScanFlags, kPending> flags;
  };

  struct Finding {
    bool is_bad = false;
    bool is_born = false;
    bool can_overflow = false;
  };

  // A scan, or the launch of a graph. That has a call only once one of its own was bad.
  struct Entry {
    Scanned call;
    uint64_t graph = 0;
    std::pair<int64_t, int64_t> gemms;
    Finding finding;
    bool has_finished = false;
    bool was_reported = false;
  };

  static Finding Take(ScanFlags& flags);
  static Incident IncidentOf(const Entry& entry);
  static NanSite SiteOf(const Entry& entry);
  Board* BoardFor(const CheckContext& context);
  Entry& Append();
  void Read(uint64_t number);
  void ReadGraphs();
  void Report(Entry& entry);
  void ReportIfFirst(Entry& entry);
  void CountInEpisode(const Entry& reported);
  // Unless the open episode has a bundle.
  void ReportOpening();
  void SettleOldest();
  void SettleUpToLastBad();

  Counters& counters_;
  std::atomic<Board*> board_ = nullptr;
  std::atomic<bool> has_news_ = false;
  std::mutex mutex_;  // For all that follows.
  std::optional<MappedBlock> block_;
  std::optional<MappedBlock> captured_flags_;
  std::vector<std::string> captured_;  // Squeezed.
  std::vector<Entry> entries_;
  uint64_t next_ = 0;
  uint64_t settled_ = 0;
  bool found_born_ = false;
  bool found_inherited_ = false;
  bool reports_each_episode_ = false;
  NanEpisode episode_;
  Entry opening_;
  std::vector<std::pair<uint64_t, unsigned>> reported_in_episode_;
  std::set<uint64_t> with_bundle_;
  News news_;
};

}  // namespace gemmrepro
