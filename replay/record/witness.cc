#include "replay/record/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/system/process.h"
#include "replay/record/child.h"

namespace gemmrepro {
namespace {

// From `record` to the witness. The witness answers kCatchUp with an empty SeenSignal.
enum class Request : uint8_t {
  kCatchUp,
  kWakeWithCommand,
  kStopWaking,
  kInherit,
  kInheritStopping
};

template <class Message>
bool SendTo(const File& line, const Message& message) {
  return send(line.descriptor(), &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

// `pkill gemmrepro` must miss the witness, since it misses the command. `pkill -f train.py` must
// hit it, since it hits both the command and `record`.
void TakeName(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, "signal-witness");
  const size_t room = ReadHead("/proc/self/cmdline", 64 * kKiB).size();
  if (room == 0) return;
  const std::string title = "(witness) " + Join(command, " ");
  std::memset(program_invocation_name, 0, room);
  title.copy(program_invocation_name, room - 1);
}

// It must keep no pipe, terminal, socket or lock open that `record` has let go of.
void KeepOnly(const File& line) {
  const File nothing = File::TryOpen("/dev/null", O_RDWR);
  for (const int descriptor : OpenDescriptors()) {
    if (descriptor != line.descriptor()) dup2(nothing.descriptor(), descriptor);
  }
}

// Returns once `record` is gone.
Legacy BearWitness(const File& line, pid_t record, pid_t child) {
  constexpr int kLookMilliseconds = 50;
  const File signals = OpenSignalFile();
  const ProcessIdentity of_record = IdentityOf(record);
  const ProcessIdentity of_child = IdentityOf(child);
  for (bool wakes = false;;) {
    std::array<pollfd, 2> sources = {{{line.descriptor(), POLLIN}, {signals.descriptor(), POLLIN}}};
    poll(sources.data(), sources.size(), wakes ? kLookMilliseconds : -1);
    Request request{};
    const ssize_t got = recv(line.descriptor(), &request, sizeof(request), MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN)) return Legacy::kKilledCommand;
    for (signalfd_siginfo info{}; read(signals.descriptor(), &info, sizeof(info)) > 0;)
      SendTo(line, SeenSignal{static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)});
    if (got > 0 && request == Request::kInherit) return Legacy::kProcesses;
    if (got > 0 && request == Request::kInheritStopping) return Legacy::kStoppingProcesses;
    if (got > 0) wakes = request == Request::kWakeWithCommand;
    if (got > 0 && request == Request::kCatchUp) SendTo(line, SeenSignal());
    if (wakes && StateOf(of_child) != ProcessState::kStopped &&
        StateOf(of_record) == ProcessState::kStopped)
      kill(record, SIGCONT);
  }
}

}  // namespace

File OpenSignalFile() {
  sigset_t all;
  sigfillset(&all);
  return File(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
}

Witness::Witness(const std::vector<std::string>& command, pid_t child,
                 const std::function<void(Legacy)>& inherit) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  File ours(ends[0]);
  const File its(ends[1]);
  const pid_t record = getpid();
  pid_ = fork();
  if (pid_ > 0) line_ = std::move(ours);
  if (pid_ != 0) return;
  try {
    TakeName(command);
    KeepOnly(its);
    inherit(BearWitness(its, record, child));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is there to be told.
  }
  _exit(0);
}

Witness::~Witness() {
  // With no line it has ended, and its number may be another's.
  if (!line_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Witness::Receive(std::vector<SeenSignal>& seen) {
  bool answered = false;
  while (line_) {
    SeenSignal one;
    const ssize_t got = recv(line_.descriptor(), &one, sizeof(one), MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) break;
    if (got <= 0)
      line_ = File();
    else if (one.signal == 0)
      answered = true;
    else
      seen.push_back(one);
  }
  return answered;
}

std::vector<SeenSignal> Witness::Collect() {
  std::vector<SeenSignal> seen;
  Receive(seen);
  return seen;
}

std::vector<SeenSignal> Witness::CollectAll() {
  constexpr int kPatienceMilliseconds = 2000;
  std::vector<SeenSignal> seen = Collect();
  if (!line_) return seen;
  // It was stopped with the group, and only this process has been told to go on.
  if (StateOf(IdentityOf(pid_)) == ProcessState::kStopped) kill(pid_, SIGCONT);
  pollfd answer{line_.descriptor(), POLLIN};
  for (bool waits = SendTo(line_, Request::kCatchUp); waits && line_;)
    waits = poll(&answer, 1, kPatienceMilliseconds) > 0 && !Receive(seen);
  return seen;
}

void Witness::WakeWithCommand() const { SendTo(line_, Request::kWakeWithCommand); }

void Witness::StopWaking() const { SendTo(line_, Request::kStopWaking); }

void Witness::Bequeath(Legacy legacy) {
  Collect();
  SendTo(line_, legacy == Legacy::kProcesses ? Request::kInherit : Request::kInheritStopping);
  line_ = File();
}

}  // namespace gemmrepro
