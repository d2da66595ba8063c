// Where a journal's bytes lie, so that they outlive its process and no write to them can fail.
#pragma once

#include <string>

#include "core/base/file.h"

namespace gemmrepro {

// An empty file of `size` bytes, which is locked until it is closed and unmapped. Where a write to
// a mapping of `path` could fail, the file lies in /dev/shm, and `path` is a link to it.
// Throws Error where it cannot be made, or its first `reserved` bytes cannot be reserved.
File CreateJournalFile(const std::string& path, int64_t size, int64_t reserved);
// Whether the rest could be reserved too.
bool ReserveWholeJournalFile(const std::string& path);
bool IsJournalFileLocked(const std::string& path);
void RemoveJournalFile(const std::string& path);

}  // namespace gemmrepro
