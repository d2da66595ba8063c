// What a recording through cuBLASLt's log has missed, as keys of its account. Each is noted under
// kLogKey with a count.
#pragma once

namespace gemmrepro::log_gap {

inline constexpr const char* kLogKey = "log";

// Once for each recording: the log has no status, and not every classic call.
inline constexpr const char* kAlways = "used";
// Calls that launched nothing, and of which the log does not say whether they failed.
inline constexpr const char* kUnexplained = "unexplained";
inline constexpr const char* kUnreadableLines = "unreadable_lines";
inline constexpr const char* kSkippedBytes = "skipped_bytes";
// Processes of a command that failed, whose last calls were not kept since later ones ran.
inline constexpr const char* kDismissedProcesses = "dismissed_processes";
// Times at which lines may have been lost with no trace.
inline constexpr const char* kFullDisk = "full_disk";
inline constexpr const char* kTruncations = "truncations";

}  // namespace gemmrepro::log_gap
