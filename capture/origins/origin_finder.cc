// A backward GEMM is matched to its forward line as PyTorch's profiler does it: by the number of
// the autograd node, which the forward call made just before its GEMM. Numbers are not unique, so
// the sizes must agree too.
#include "capture/origins/origin_finder.h"

#include <bit>

#include "core/call/number.h"

namespace gemmrepro {
namespace {

struct ForwardGemm {
  uint16_t number_check;
  uint16_t product_check;
  NameId line;
  NameId module;
};

ForwardGemm ChecksOf(uint64_t number, uint64_t product) {
  return {static_cast<uint16_t>(Mix(number) | 1), static_cast<uint16_t>(product)};
}

}  // namespace

uint64_t ProductKey(int64_t m, int64_t n, int64_t k) { return Mix(m) + Mix(n) + Mix(k); }

OriginFinder::~OriginFinder() {
  if (enrolment_ != nullptr) *enrolment_ = 0;
}

// A program may load either of them late. The looks get ever rarer.
[[gnu::cold, gnu::noinline]] void OriginFinder::LookForRuntimes() {
  next_look_ *= 2;
  if (python_ == nullptr && (python_ = Interpreter::Find()) != nullptr)
    lines_.emplace(*python_, board_.names_);
  if (autograd_ == nullptr) autograd_ = Autograd::Find();
}

// Lets the thread of a backward pass find this one.
[[gnu::cold, gnu::noinline]] void OriginFinder::Enrol(uintptr_t thread_state) {
  enrolled_state_ = thread_state;
  if (enrolment_ != nullptr) return enrolment_->store(thread_state);
  for (std::atomic<uintptr_t>& place : board_.python_threads_) {
    if (uintptr_t none = 0; place.compare_exchange_strong(none, thread_state)) {
      enrolment_ = &place;
      return;
    }
  }
}

// Where several threads wait in backward(), which of them this pass is for is not known.
NameId OriginFinder::LineOfBackward() {
  const int pass = autograd_->CurrentPass();
  if (pass == pass_.first) return pass_.second;
  int waiting = 0;
  NameId line = kNoName;
  for (const uintptr_t state : board_.python_threads_) {
    if (state == 0 || state == enrolled_state_) continue;
    if (const PythonLines::Lines lines = lines_->OfThreadInBackward(state); lines.any()) {
      ++waiting;
      line = lines.user;
    }
  }
  pass_ = {pass, waiting == 1 ? line : kNoName};
  return pass_.second;
}

void OriginFinder::AddNode(const Autograd::Node& node, const OriginQuery& query, Origin& origin) {
  auto& name = node_names_[Mix(reinterpret_cast<uint64_t>(node.type)) % node_names_.size()];
  if (name.first != node.type) name = {node.type, board_.names_.OfText(Autograd::NameOf(node))};
  origin.node = name.second;
  if (origin.line == kNoName && lines_) {
    runs_backward_ = true;
    origin.line = LineOfBackward();
  }
  if (!query.product) return;
  const auto& all = board_.forward_gemms_;
  const auto forward =
      std::bit_cast<ForwardGemm>(all[node.number % all.size()].load(std::memory_order_relaxed));
  const ForwardGemm wanted = ChecksOf(node.number, *query.product);
  if (forward.number_check != wanted.number_check || forward.product_check != wanted.product_check)
    return;
  origin.forward = forward.line;
  origin.module = forward.module;
}

void OriginFinder::NoteForwardGemm(uint64_t product, const Origin& origin) {
  const uint64_t number = autograd_->NewestNumber();
  auto& place = board_.forward_gemms_[number % board_.forward_gemms_.size()];
  ForwardGemm gemm = ChecksOf(number, product);
  // A later GEMM that needs no gradient makes no node, and sees the same number.
  if (std::bit_cast<ForwardGemm>(place.load(std::memory_order_relaxed)).number_check ==
      gemm.number_check)
    return;
  gemm.line = origin.line != kNoName ? origin.line : origin.innermost;
  gemm.module = origin.module;
  place.store(std::bit_cast<uint64_t>(gemm), std::memory_order_relaxed);
}

[[gnu::hot, gnu::flatten]] Origin OriginFinder::Find(const OriginQuery& query,
                                                     const std::string& module) {
  if (++queries_ == next_look_) LookForRuntimes();
  if (module != module_.first) module_ = {module, board_.names_.OfText(module)};
  Origin origin{.module = module_.second,
                .steps_begun = OriginBoard::steps_begun.load(std::memory_order_relaxed)};
  PythonLines::Lines lines;
  if (python_ == nullptr) {
    origin.function = native_.Find(query.hook_frame, query.what, query.kernel);
  } else if (const uintptr_t state = python_->OwnThreadState(); state != 0) {
    lines = lines_->OfOwnThread(state);
    if (state != enrolled_state_ && lines.any()) Enrol(state);
  }
  origin.line = lines.user;
  origin.innermost = lines.innermost;
  if (autograd_ == nullptr) return origin;
  const bool may_be_in_backward =
      lines.user == kNoName || lines.waits_in_backward || runs_backward_;
  if (const std::optional<Autograd::Node> node =
          may_be_in_backward ? autograd_->CurrentNode() : std::nullopt)
    AddNode(*node, query, origin);
  else if (query.product)
    NoteForwardGemm(*query.product, origin);
  return origin;
}

}  // namespace gemmrepro
