// The receiving end of capture/journal/inbox_address.h.
#pragma once

#include <poll.h>

#include <string>
#include <vector>

#include "capture/journal/inbox_address.h"
#include "core/base/file.h"

namespace gemmrepro {

struct Delivery {
  Letter letter;
  std::string text;
  File file;
};

// Where no socket can be had it stays empty, and the run's folder is all that `record` goes by.
class Inbox {
 public:
  explicit Inbox(uint64_t recorder);

  std::vector<pollfd> Sources() const;
  // In the order in which they were sent. It never waits, and takes only so many at once.
  std::vector<Delivery> Collect();
  // Whoever writes from now on learns that `record` is gone.
  void Close();

 private:
  File listener_;
  std::vector<File> lines_;
};

}  // namespace gemmrepro
