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
MaybeVerdict HostMemoryMayBeFreed(const Evidence& evidence);
MaybeVerdict AlphaInWrongType(const Evidence& evidence);
MaybeVerdict AlgorithmDoesNotFit(const Evidence& evidence);
MaybeVerdict OtherFunctionRefused(const Evidence& evidence);
MaybeVerdict Misaligned(const Evidence& evidence);
MaybeVerdict UnsupportedByRule(const Evidence& evidence);
MaybeVerdict UnsupportedInPractice(const Evidence& evidence);
MaybeVerdict WorkspaceLifetime(const Evidence& evidence);

// handle_rules.cc: the handle, and the context that it is used in.
MaybeVerdict MisusedHandle(const Evidence& evidence);
MaybeVerdict HandleMayBeMisused(const Evidence& evidence);

// stack_rules.cc: the machine, the driver and the libraries.
MaybeVerdict NoDevice(const Evidence& evidence);
MaybeVerdict LibraryTooOld(const Evidence& evidence);
MaybeVerdict LibraryMayBeTooOld(const Evidence& evidence);
MaybeVerdict LibraryLacksFeature(const Evidence& evidence);
MaybeVerdict FaultyGpu(const Evidence& evidence);
MaybeVerdict MixedLibraries(const Evidence& evidence);
MaybeVerdict OutOfMemory(const Evidence& evidence);

// timeline_rules.cc: the order of launches, waits and frees.
MaybeVerdict UnorderedWrites(const Evidence& evidence);
MaybeVerdict UnmappedWhileQueued(const Evidence& evidence);

// fault_rules.cc: whose kernel faulted.
MaybeVerdict EarlierKernel(const Evidence& evidence);

// result_rules.cc: how a valid call went.
MaybeVerdict ReplayMetAnotherFailure(const Evidence& evidence);
MaybeVerdict InputsChanged(const Evidence& evidence);
MaybeVerdict BitsDiffered(const Evidence& evidence);
MaybeVerdict Numerics(const Evidence& evidence);
MaybeVerdict LibraryBug(const Evidence& evidence);

}  // namespace gemmrepro
