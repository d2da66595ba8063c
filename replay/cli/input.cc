#include "replay/cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

// Bundles are read by position, which a pipe does not allow.
File Seekable(File file) {
  if (lseek(file.descriptor(), 0, SEEK_CUR) == 0) return file;
  File copy = File::Anonymous();
  std::vector<char> buffer(kMiB);
  while (const size_t got = file.ReadSome(buffer)) copy.Write({buffer.data(), got});
  return copy;
}

}  // namespace

Bundle OpenInput(const std::string& path) {
  if (path == "-") return {Seekable(File(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3))), "stdin"};
  if (std::error_code ignored; fs::is_directory(path, ignored)) throw Error("{}: it is a folder; name one bundle in it", path);
  return {Seekable(File::Open(path, O_RDONLY)), path};
}

void CheckOutput(const std::string& input, const std::string& output) {
  std::error_code ignored;
  if (output.empty()) return;
  if (fs::equivalent(input == "-" ? "/dev/stdin" : input, output, ignored)) throw Error("{}: the output would overwrite the input", output);
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored)) throw Error("cannot write {}: it is not a plain file", output);
  if (access(fs::absolute(output).parent_path().c_str(), W_OK) != 0) throw Error("cannot write {}: {}", output, ErrnoText(errno));
}

}  // namespace gemmrepro
