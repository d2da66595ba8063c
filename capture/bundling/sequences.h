// Writes down how an incident's calls ran together, so that a replay can do the same.
#pragma once

#include "capture/bundling/incident.h"

namespace gemmrepro {

// Where the subject lies in a graph that was launched after one of its buffers had been freed: the
// capture, the free and the launch. The graph's calls are put on one stream.
void AddSequenceOfStaleGraph(Incident& incident);

// One of two GEMMs that write the same memory.
struct Racer {
  Event event;
  uint32_t launched_graph = 0;  // The graph whose launch ran it, or 0 if it ran as it was called.
};

// Gives the incident its events, its rival and its sequence: the two calls, and the calls and waits
// that came between them. `history` is the journal's, and `role` is that of the second call.
void DescribeRace(const Racer& first, const Racer& second, Role role,
                  const std::vector<Event>& history, const TimelineLog& log, Incident& incident);

}  // namespace gemmrepro
