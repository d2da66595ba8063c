// The rules of a verdict. Each gives one, or nothing. verdict.cc has the order in which they are
// asked, and each may rely on those before it having given nothing.
#pragma once

#include <optional>

#include "replay/diagnose/verdict.h"

namespace gemmrepro {

using MaybeVerdict = std::optional<Verdict>;

// call_rules.cc: the call's own arguments and memory.
MaybeVerdict InvalidArguments(const Evidence& evidence);
MaybeVerdict OutOfBounds(const Evidence& evidence);
MaybeVerdict Misaligned(const Evidence& evidence);
MaybeVerdict UnsupportedByRule(const Evidence& evidence);
MaybeVerdict UnsupportedInPractice(const Evidence& evidence);
MaybeVerdict WorkspaceLifetime(const Evidence& evidence);

// stack_rules.cc: the machine, the driver and the libraries.
MaybeVerdict NoDevice(const Evidence& evidence);
MaybeVerdict LibraryTooOld(const Evidence& evidence);
MaybeVerdict LibraryMayBeTooOld(const Evidence& evidence);
MaybeVerdict MixedLibraries(const Evidence& evidence);
MaybeVerdict OutOfMemory(const Evidence& evidence);

// fault_rules.cc: whose kernel faulted.
MaybeVerdict EarlierKernel(const Evidence& evidence);

// result_rules.cc: how a valid call went.
MaybeVerdict Numerics(const Evidence& evidence);
MaybeVerdict LibraryBug(const Evidence& evidence);

}  // namespace gemmrepro
