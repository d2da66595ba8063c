#include "capture/bundling/run_identity.h"

#include <unistd.h>

#include <cstdlib>
#include <random>

#include "capture/options/options.h"
#include "core/base/text.h"
#include "core/call/number.h"
#include "core/system/process.h"

namespace gemmrepro {
namespace {

std::string HashOf(std::string_view text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = Mix(hash + letter);
  return Format("{:012x}", hash >> 16);
}

std::optional<RunIdentity> RunOfRecord() {
  const char* value = std::getenv(kRunVariable);
  const std::vector<std::string_view> parts = Split(value != nullptr ? value : "", ':');
  if (parts.size() != 2 || Contains(parts[0], "/")) return std::nullopt;
  return RunIdentity{std::string(parts[0]),
                     static_cast<uint64_t>(ParseInteger(parts[1]).value_or(0))};
}

}  // namespace

uint64_t NewToken() { return (uint64_t{std::random_device()()} << 24 ^ getpid()) + 1; }

std::optional<std::string> LauncherJobId() {
  std::string job;
  for (const char* name : {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "PMIX_NAMESPACE",
                           "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    if (const char* value = std::getenv(name)) job += Format("{}={} ", name, value);
  }
  return job.empty() || !RankFromEnvironment() ? std::nullopt : std::optional(HashOf(job));
}

uint64_t RecorderFromEnvironment() { return RunOfRecord().value_or(RunIdentity()).recorder; }

RunIdentity RunFromEnvironment() {
  if (std::optional<RunIdentity> run = RunOfRecord()) return std::move(*run);
  const std::optional<std::string> job = LauncherJobId();
  return {job ? *job : Format("{:012x}", IdentityOf(getpgrp()).Hash() >> 16)};
}

}  // namespace gemmrepro
