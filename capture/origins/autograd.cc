#include "capture/origins/autograd.h"

#include <atomic>
#include <memory>

#include "capture/origins/interpreter.h"
#include "capture/origins/loaded_library.h"
#include "core/base/text.h"

namespace gemmrepro {
namespace {

// A symbol does not say what its function returns. These two have a pointer to a node among their
// parameters, so the one that exists tells how the engine holds its nodes.
constexpr const char* kProofOfSharedNodes =
    "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEES2_INS0_"
    "4NodeEEONS0_11InputBufferE";
constexpr const char* kProofOfIntrusiveNodes =
    "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEEN3c1013"
    "intrusive_ptrINS0_4NodeENS7_6detail34intrusive_target_default_null_typeIS9_EEEEONS0_"
    "11InputBufferE";

// What every node starts with, in either case.
struct SharedNode {
  const void* type;
  std::weak_ptr<void> self;
  uint64_t number;
};

struct IntrusiveNode {
  const void* type;
  std::atomic<uint64_t> references;
  uint64_t number;
};

// The engine holds the node while it runs, so this reference is never the last.
struct IntrusivePointer {
  IntrusivePointer(const IntrusivePointer&) = delete;
  IntrusivePointer& operator=(const IntrusivePointer&) = delete;
  ~IntrusivePointer() {
    if (node != nullptr) --node->references;
  }

  IntrusiveNode* get() const { return node; }

  IntrusiveNode* node;
};

template <class Pointer>
std::optional<Autograd::Node> AskForNode(void* function) {
  const Pointer pointer = reinterpret_cast<Pointer (*)()>(function)();
  if (pointer.get() == nullptr) return std::nullopt;
  return Autograd::Node{pointer.get()->type, pointer.get()->number};
}

}  // namespace

const Autograd* Autograd::Find() {
  static std::atomic<const Autograd*> known = nullptr;
  if (const Autograd* autograd = known) return autograd;
  void* torch = LoadedLibrary("libtorch_cpu.so");
  Autograd found;
  found.counts_in_node_ = torch != nullptr && dlsym(torch, kProofOfIntrusiveNodes) != nullptr;
  const bool has_all =
      torch != nullptr && (found.counts_in_node_ || dlsym(torch, kProofOfSharedNodes) != nullptr) &&
      BindSymbol(torch, "_ZN5torch8autograd16get_current_nodeEv", found.current_node_) &&
      BindSymbol(torch, "_ZN2at15sequence_number4peekEv", found.next_number_) &&
      BindSymbol(torch, "_ZN5torch8autograd25get_current_graph_task_idEv", found.current_pass_);
  dlerror();
  return has_all ? known = new Autograd(found) : nullptr;
}

std::optional<Autograd::Node> Autograd::CurrentNode() const {
  return counts_in_node_ ? AskForNode<IntrusivePointer>(current_node_)
                         : AskForNode<std::shared_ptr<SharedNode>>(current_node_);
}

[[gnu::cold, gnu::noinline]] std::string Autograd::NameOf(const Node& node) {
  // The C++ ABI puts a class's type_info just before its virtual functions.
  const auto* info = DirectReader::At<const std::type_info*>(
      reinterpret_cast<uintptr_t>(node.type) - sizeof(void*));
  std::string name = info != nullptr ? Demangled(Format("_Z{}", info->name())) : "";
  name.erase(0, name.rfind(':', name.find('<')) + 1);
  return name;
}

}  // namespace gemmrepro
