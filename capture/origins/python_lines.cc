#include "capture/origins/python_lines.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/call/number.h"

namespace gemmrepro {
namespace {

// The function of PyTorch that waits for a backward pass. Before 2.2 each of the others did that.
constexpr std::array<std::string_view, 3> kBackwardFunctions = {"_engine_run_backward", "backward",
                                                                "grad"};

bool IsInstalled(std::string_view path) {
  return Contains(path, "/site-packages/") || Contains(path, "/dist-packages/") ||
         Contains(path, "/lib/python3") || Contains(path, "/lib64/python3") ||
         Contains(path, "/gemmrepro/_") || path.starts_with("<frozen ");
}

// By torch.compile or torch.fx. Unlike installed code, it may be freed.
bool IsGenerated(std::string_view path) {
  return Contains(path, "/torchinductor_") || path.starts_with("<eval_with_key");
}

}  // namespace

[[gnu::cold, gnu::noinline]] PythonLines::Line PythonLines::Learn(Interpreter::Position position) {
  const std::string path = python_.FileOf(position.code);
  const SourceLine source{path.substr(path.rfind('/') + 1), python_.LineAt(position),
                          python_.FunctionOf(position.code)};
  // CPython has frames of its own, with no line.
  if (source.number < 1) return {};
  const bool is_installed = IsInstalled(path);
  if (const uint64_t code = python_.QuickIdentity(position.code); is_installed)
    SlotOfCode(code) = code;
  return {.id = names_.OfText(source.Joined()),
          .is_users = !is_installed && !IsGenerated(path),
          .waits_in_backward = Contains(path, "torch/autograd/") &&
                               std::ranges::count(kBackwardFunctions, source.function) > 0};
}

bool PythonLines::Visit(Interpreter::Position position, Lines& lines) {
  if (!python_.IsCode<DirectReader>(position.code)) return true;
  const uint64_t code = python_.QuickIdentity(position.code);
  const bool is_installed = SlotOfCode(code) == code;
  if (is_installed && lines.any()) return true;
  const uint64_t identity = is_installed
                                ? Mix(code + Mix(static_cast<uint32_t>(position.instruction)))
                                : python_.Identity(position);
  Line& line = lines_[identity % lines_.size()];
  if (line.identity != identity) {
    line = Learn(position);
    line.identity = identity;
  }
  if (line.is_users) {
    lines.user = line.id;
  } else if (!lines.any()) {
    lines.innermost = line.id;
    lines.waits_in_backward = line.waits_in_backward;
  }
  return !line.is_users;
}

PythonLines::Lines PythonLines::OfOwnThread(uintptr_t thread_state) {
  Lines lines;
  bool has_innermost = false;
  python_.Walk<DirectReader>(thread_state, [&](Interpreter::Position position) {
    // Most frames are a framework's, and lie between the two that matter.
    if (const uint64_t code = has_innermost ? python_.QuickIdentity(position.code) : 1;
        SlotOfCode(code) == code)
      return true;
    const bool goes_on = Visit(position, lines);
    has_innermost = lines.any();
    return goes_on;
  });
  return lines;
}

[[gnu::noinline]] PythonLines::Lines PythonLines::OfThreadInBackward(uintptr_t thread_state) {
  const auto is_backward = [&](uintptr_t code) {
    return code == backward_code_ || std::ranges::any_of(kBackwardFunctions, [&](auto name) {
             return python_.IsCodeNamed(code, name);
           });
  };
  Lines lines;
  python_.Walk<CarefulReader>(thread_state, [&](Interpreter::Position position) {
    if (lines.any()) return python_.IsCode<CarefulReader>(position.code) && Visit(position, lines);
    if (position.code == 0 || !is_backward(position.code)) return false;
    Visit(position, lines);
    if (lines.waits_in_backward) backward_code_ = position.code;
    return lines.waits_in_backward;
  });
  return lines.waits_in_backward ? lines : Lines();
}

}  // namespace gemmrepro
