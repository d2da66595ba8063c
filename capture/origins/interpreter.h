// Reads CPython's frames straight from its memory. To take the GIL would cost milliseconds beside a
// busy thread, and could deadlock. A thread's own frames cannot change while it is in a hook, and
// they keep their code objects alive, so they need no lock.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

namespace gemmrepro {

// Where CPython keeps things, in bytes from the start of each struct.
struct PythonLayout {
  int minor;
  int thread_frame;  // In PyThreadState.
  int cframe_frame;  // Where that leads to a _PyCFrame first. Else -1.
  int frame_previous;
  int frame_code;
  int frame_instruction;
  int frame_owner;        // -1 where every frame runs Python.
  int code_instructions;  // Where a frame holds a pointer into these. Else -1: it holds an index.
  int index_bytes;        // The unit of that index.
  int code_filename;      // The function's name follows it.
  int code_first_line;
  int code_line_table;
  int ascii_letters;  // In a str of ASCII alone, and in any other.
  int other_letters;
};

// Reads memory that is known to be there.
struct DirectReader {
  template <class Value>
  static Value At(uintptr_t address) {
    Value value;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a pointer.
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof(value));
    return value;
  }
};

// Reads another thread's frames, which may be gone at any moment. What cannot be read is 0.
struct CarefulReader {
  static void Copy(uintptr_t address, void* into, size_t bytes);

  template <class Value>
  static Value At(uintptr_t address) {
    Value value{};
    Copy(address, &value, sizeof(value));
    return value;
  }
};

class Interpreter {
 public:
  struct Position {
    uintptr_t code = 0;
    uint64_t instruction = 0;
  };

  // Null where no CPython is loaded, or it is of a version or a build whose layout is not known.
  static const Interpreter* Find();

  // 0 for a thread that runs no Python, and once Python is shutting down and frees those states.
  uintptr_t OwnThreadState() const { return is_finalizing_() != 0 ? 0 : own_thread_state_(); }

  // Calls `visit` with the position of each frame, innermost first, until that returns false.
  template <class Reader, class Visit>
  void Walk(uintptr_t thread_state, const Visit& visit) const {
    constexpr int kMostFrames = 1000;
    constexpr uint8_t kFirstOwnerWithoutPython = 3;
    const auto pointer = [](uintptr_t at) { return Reader::template At<uintptr_t>(at); };
    uintptr_t frame = pointer(thread_state + layout_.thread_frame);
    if (layout_.cframe_frame >= 0 && frame != 0) frame = pointer(frame + layout_.cframe_frame);
    for (int depth = 0; frame != 0 && depth < kMostFrames; ++depth) {
      const bool runs_python =
          layout_.frame_owner < 0 ||
          Reader::template At<uint8_t>(frame + layout_.frame_owner) < kFirstOwnerWithoutPython;
      if (runs_python) {
        // From 3.14 on, the lowest bit is a tag.
        const uintptr_t code = pointer(frame + layout_.frame_code) & ~uintptr_t{1};
        if (!visit(Position{code, pointer(frame + layout_.frame_instruction)})) return;
      }
      frame = pointer(frame + layout_.frame_previous);
    }
  }

  // Tells a code object from any that had its address before, and lay in another file.
  uint64_t QuickIdentity(uintptr_t code) const {
    return code ^ DirectReader::At<uint64_t>(code + layout_.code_filename) << 17;
  }
  // The same by its content, since a notebook's cell may get every address of the one before.
  uint64_t Identity(Position position) const;

  template <class Reader>
  bool IsCode(uintptr_t object) const {
    return object != 0 && Reader::template At<uintptr_t>(object + kTypeOfObject) == code_type_;
  }
  bool IsCodeNamed(uintptr_t code, std::string_view name) const;  // Reads carefully.

  // These take a code object that is alive. The line is below 1 where there is none.
  int LineAt(Position position) const;
  std::string FileOf(uintptr_t code) const;
  std::string FunctionOf(uintptr_t code) const;

 private:
  static constexpr int kTypeOfObject = 8;

  static std::optional<Interpreter> In(void* library);
  std::string_view RawLetters(uintptr_t text) const;
  std::string TextOf(uintptr_t text) const;

  PythonLayout layout_{};
  uintptr_t code_type_ = 0;
  uintptr_t (*own_thread_state_)() = nullptr;
  int (*is_finalizing_)() = nullptr;
  int (*line_at_)(uintptr_t, int) = nullptr;
};

}  // namespace gemmrepro
