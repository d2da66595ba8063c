// Stands in for the parts of PyTorch's autograd engine that the recorder asks. As there, a node
// runs on a thread of the engine's own, while the thread that called backward() waits.
#include <cstdint>
#include <memory>
#include <thread>

namespace at::sequence_number {

thread_local uint64_t next = 0;
uint64_t peek() { return next; }

}  // namespace at::sequence_number

namespace torch::autograd {

struct Node : std::enable_shared_from_this<Node> {
  virtual ~Node() = default;
  uint64_t number = 0;
};

namespace generated {
struct MmBackward0 : Node {};
}  // namespace generated

struct GraphTask;
struct InputBuffer;

struct Engine {
  void execute_with_graph_task(const std::shared_ptr<GraphTask>&, std::shared_ptr<Node>,
                               InputBuffer&&);
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): only its symbol matters.
void Engine::execute_with_graph_task(const std::shared_ptr<GraphTask>&, std::shared_ptr<Node>,
                                     InputBuffer&&) {}

thread_local std::shared_ptr<Node> current;
thread_local int pass = -1;

std::shared_ptr<Node> get_current_node() { return current; }
int get_current_graph_task_id() { return pass; }

}  // namespace torch::autograd

extern "C" uint64_t MakeNode() { return at::sequence_number::next++; }

// The node calls `work(argument)`. Returns how many references to it are left afterwards.
extern "C" long RunBackward(uint64_t number, void (*work)(int), int argument) {
  static int passes = 0;
  const auto node = std::make_shared<torch::autograd::generated::MmBackward0>();
  node->number = number;
  std::thread([&] {
    torch::autograd::current = node;
    torch::autograd::pass = passes++;
    work(argument);
  }).join();
  return node.use_count();
}
