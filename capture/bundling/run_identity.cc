#include "capture/bundling/run_identity.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "capture/options/options.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/call/number.h"

namespace gemmrepro {
namespace {

std::string HashOf(std::string_view text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = Mix(hash + letter);
  return Format("{:012x}", hash >> 16);
}

}  // namespace

std::string ProcessId(int pid) {
  const std::string stat = ReadHead(Format("/proc/{}/stat", pid), 1024);
  const std::vector<std::string_view> fields =
      Split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  constexpr size_t kStartTime = 20;
  std::error_code ignored;
  return HashOf(Format("{} {} {} {}", ReadHead("/proc/sys/kernel/random/boot_id", 40),
                       std::filesystem::read_symlink("/proc/self/ns/pid", ignored).native(), pid,
                       fields.size() > kStartTime ? fields[kStartTime] : ""));
}

std::optional<std::string> LauncherJobId() {
  std::string job;
  for (const char* name : {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "PMIX_NAMESPACE",
                           "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    if (const char* value = std::getenv(name)) job += Format("{}={} ", name, value);
  }
  return job.empty() || !RankFromEnvironment() ? std::nullopt : std::optional(HashOf(job));
}

RunIdentity RunFromEnvironment() {
  const char* value = std::getenv(kRunVariable);
  const std::vector<std::string_view> parts = Split(value != nullptr ? value : "", ':');
  if (parts.size() == 2 && !Contains(parts[0], "/"))
    return {std::string(parts[0]), static_cast<uint64_t>(ParseInteger(parts[1]).value_or(0))};
  const std::optional<std::string> job = LauncherJobId();
  return {job ? *job : ProcessId(getpgrp())};
}

}  // namespace gemmrepro
