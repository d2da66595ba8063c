#include "capture/bundling/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "capture/bundling/run_identity.h"
#include "core/base/clock.h"
#include "core/base/one_of.h"
#include "core/base/text.h"

namespace gemmrepro {

bool LockWithin(const File& file, double seconds) {
  constexpr useconds_t kLongestPause = 100'000;
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  const double deadline = Now() + seconds;
  // The pauses grow, or hundreds of waiting ranks would starve the one that works.
  for (useconds_t pause = 500; fcntl(file.descriptor(), F_SETLK, &whole) != 0;
       pause = std::min(2 * pause, kLongestPause)) {
    if (!IsOneOf(errno, EAGAIN, EACCES) || Now() >= deadline) return false;
    usleep(pause);
  }
  return true;
}

Ledger::Lock::Lock(Ledger& ledger, double seconds)
    : ledger_(ledger), file_(File::Open(ledger.path_, O_RDWR | O_CREAT | O_APPEND)) {
  ledger.lock_is_stuck_ = !LockWithin(file_, ledger.lock_is_stuck_ ? 0 : seconds);
  if (file_.Size() == 0) file_.AppendWhole(Format("ledger {}\n", NewToken()));
  ledger.UpdateFrom(file_);
}

void Ledger::Lock::Append(const std::string& line) {
  file_.AppendWhole(line);
  ledger_.UpdateFrom(file_);
}

void Ledger::Lock::Add(const Listed& bundle) {
  Append(Format("bundle {} {} {} {}\n", static_cast<int64_t>(bundle.signature),
                static_cast<int>(bundle.gravity), bundle.bytes, bundle.name));
}

void Ledger::Lock::Remove(uint64_t signature) {
  Append(Format("gone {}\n", static_cast<int64_t>(signature)));
}

void Ledger::Update() {
  if (const File file = File::TryOpen(path_, O_RDONLY))
    UpdateFrom(file);
  else
    *this = Ledger(path_);
}

void Ledger::UpdateFrom(const File& file) {
  if (file.ReadAt(0, std::ssize(first_line_)) != first_line_) *this = Ledger(path_);
  std::string text = file.ReadAt(read_to_, std::max<int64_t>(file.Size() - read_to_, 0));
  text.resize(text.rfind('\n') + 1);
  if (read_to_ == 0) first_line_ = text.substr(0, text.find('\n'));
  read_to_ += std::ssize(text);
  for (const std::string_view line : Split(text, '\n')) Apply(line);
}

void Ledger::Apply(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, ' ');
  const auto number = [&](size_t word) { return ParseInteger(words[word]).value_or(0); };
  const bool adds = words.size() == 5 && words[0] == "bundle" && !Contains(words[4], "/") &&
                    static_cast<size_t>(number(2)) < counts_.size();
  if (!adds && (words.size() != 2 || words[0] != "gone")) return;
  const auto signature = static_cast<uint64_t>(number(1));
  if (const auto old = bundles_.extract(signature)) {
    --counts_[static_cast<size_t>(old.mapped().gravity)];
    bytes_ = Plus(bytes_, -old.mapped().bytes);
  }
  if (!adds) return;
  bundles_[signature] = {signature, static_cast<Gravity>(number(2)), Saturate(number(3)),
                         std::string(words[4]), ++lines_};
  ++counts_[number(2)];
  bytes_ = Plus(bytes_, number(3));
}

const Ledger::Listed* Ledger::Find(uint64_t signature) const {
  const auto found = bundles_.find(signature);
  return found != bundles_.end() ? &found->second : nullptr;
}

std::vector<Ledger::Listed> Ledger::All() const {
  std::vector<Listed> all;
  for (const auto& [signature, bundle] : bundles_) all.push_back(bundle);
  std::ranges::sort(all, {}, &Listed::order);
  return all;
}

const Ledger::Listed* Ledger::NewestOfLeast(Gravity from, Gravity below) const {
  Gravity lowest = from;
  while (lowest < below && CountOf(lowest) == 0)
    lowest = static_cast<Gravity>(static_cast<int>(lowest) + 1);
  if (lowest >= below) return nullptr;
  const Listed* newest = nullptr;
  for (const auto& [signature, bundle] : bundles_) {
    if (bundle.gravity == lowest && (newest == nullptr || bundle.order > newest->order))
      newest = &bundle;
  }
  return newest;
}

}  // namespace gemmrepro
