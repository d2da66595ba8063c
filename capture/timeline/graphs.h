// Which GEMMs each CUDA graph holds, and which of their buffers have been freed since. A graph
// keeps the addresses that it was captured with.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/journal/timeline_log.h"

namespace gemmrepro {

// The memory that a GEMM writes, by its first byte. 0 for none, or where that is not known.
struct Writes {
  uint64_t output = 0;
  uint64_t workspace = 0;
};

struct CapturedGemm {
  std::string squeezed;
  int64_t sequence = 0;
  Writes writes;

  Event Unpacked() const;
};

// One operand of a captured GEMM.
struct HeldBuffer {
  uint64_t address = 0;
  int64_t bytes = 0;
  uint32_t gemm = 0;
  Role role{};
};

struct Graph {
  struct Suspect {
    HeldBuffer buffer;
    Origin freed_at;
  };

  uint32_t number = 0;
  std::vector<std::shared_ptr<const CapturedGemm>> gemms;
  std::vector<HeldBuffer> buffers;  // Each address once.
  std::vector<FreedRange> own_allocations;
  // Those that were freed, until a launch finds them mapped again.
  std::vector<Suspect> freed;
  bool is_open = false;        // It is being captured.
  bool may_hold_more = false;  // GEMMs that are not listed.
  bool was_edited = false;     // Those that are listed may have other addresses by now.
  bool orders_unseen = false;  // It waits for, or signals, something outside it.

  bool is_known() const { return !may_hold_more && !was_edited; }
};

class Graphs {
 public:
  std::shared_ptr<Graph> Begin();
  void AddGemm(Graph& graph, const Event& event, Writes writes);

  // `handle` is a CUgraph or a CUgraphExec, for all of these.
  void Name(uint64_t handle, std::shared_ptr<Graph> graph) {
    by_handle_[handle] = std::move(graph);
  }
  // For one that was built by hand, this makes a graph of which nothing is known.
  const std::shared_ptr<Graph>& Of(uint64_t handle);
  void Copy(uint64_t to, uint64_t from, bool is_executable);
  void AddChild(uint64_t parent, uint64_t child);
  void Forget(uint64_t handle);
  // The driver's functions name only the node, so any graph that is not yet executable may be it.
  void NoteEdit();

  void NoteFree(const FreedRange& range);
  // Null once it has been destroyed.
  std::shared_ptr<Graph> WithNumber(uint32_t number) const;

 private:
  struct Living {
    std::weak_ptr<Graph> graph;
    bool is_executable = false;
  };

  std::shared_ptr<Graph> Enrol(Graph graph, bool is_executable);
  bool MayBeHeld(const FreedRange& range);

  uint32_t count_ = 0;
  std::map<uint32_t, Living> living_;  // By number.
  std::unordered_map<uint64_t, std::shared_ptr<Graph>> by_handle_;
  // The memory of all graphs, as disjoint ranges by their end. It spares most frees a search.
  std::map<uint64_t, uint64_t> held_;
  std::shared_ptr<void> gemm_counter_ = std::make_shared<char>();  // Each GEMM holds a share.
};

}  // namespace gemmrepro
