// What PyTorch's autograd engine is doing on this thread. A backward pass runs on a thread that has
// no Python frames, so the engine is asked, through functions that libtorch exports.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gemmrepro {

class Autograd {
 public:
  struct Node {
    const void* type = nullptr;  // Equal for nodes of one class.
    uint64_t number = 0;         // Counts the nodes that its forward thread has made.
  };

  // Null where no PyTorch is loaded, or its engine is not built as this expects.
  static const Autograd* Find();

  // The one that this thread is running.
  std::optional<Node> CurrentNode() const;
  // The number of the node that this thread has made last.
  uint64_t NewestNumber() const { return next_number_() - 1; }
  // Equal throughout one backward pass.
  int CurrentPass() const { return current_pass_(); }
  // "MmBackward0".
  static std::string NameOf(const Node& node);

 private:
  // The engine holds its nodes by std::shared_ptr or, in later versions, by c10::intrusive_ptr.
  bool counts_in_node_ = false;
  void* current_node_ = nullptr;
  uint64_t (*next_number_)() = nullptr;
  int (*current_pass_)() = nullptr;
};

}  // namespace gemmrepro
