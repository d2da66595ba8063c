#include "replay/corpus/folder.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "proto/write/container.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

bool FitsAny(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return Contains(name, pattern) || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

// Such a file would be passed over in silence, and its bundle expected to pass.
bool IsMisnamed(const fs::path& path) {
  const std::string name = path.filename();
  if (name.ends_with(kExpectationsExtension)) return Contains(name, Format("{}.", kExtension));
  return name.ends_with(".toml.txt") ||
         (name.ends_with(".toml") &&
          (Contains(name, ".expect") || fs::exists(fs::path(path).replace_extension(kExtension))));
}

bool IsBrokenLink(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored) && !fs::exists(path, ignored);
}

// Links are followed, but not round in a circle.
bool LiesInItself(const fs::recursive_directory_iterator& entry) {
  fs::path above = entry->path();
  for (int depth = entry.depth(); depth >= 0; --depth) {
    above = above.parent_path();
    if (fs::equivalent(above, entry->path())) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> CorpusFolder::Names(const std::vector<std::string>& wanted,
                                             const std::vector<std::string>& unwanted) const {
  if (!fs::is_directory(path_))
    throw Error("{}: {}", path_, fs::exists(path_) ? "it is not a folder" : "no such folder");
  std::vector<std::string> names;
  bool any = false;
  std::error_code ignored;
  for (auto it =
           fs::recursive_directory_iterator(path_, fs::directory_options::follow_directory_symlink);
       it != fs::end(it); ++it) {
    if (it->path().filename().native().starts_with('.') ||
        (fs::is_directory(it->path(), ignored) && LiesInItself(it))) {
      it.disable_recursion_pending();
      continue;
    }
    const std::string file = it->path().lexically_relative(path_);
    std::optional<std::string> name;
    for (const std::string_view extension : {kExtension, kExpectationsExtension}) {
      if (file.ends_with(extension)) name = file.substr(0, file.size() - extension.size());
    }
    // A broken link may have led to a folder of bundles.
    if (IsMisnamed(it->path()) || (!name && IsBrokenLink(it->path()))) name = file;
    if (IsBrokenLink(it->path())) it.disable_recursion_pending();
    if (!name) continue;
    any = true;
    if ((wanted.empty() || FitsAny(*name, wanted)) && !FitsAny(*name, unwanted))
      names.push_back(std::move(*name));
  }
  if (names.empty())
    throw Error("{}: {}", path_, any ? "no bundle there fits the filter" : "it holds no bundle");
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Bundle CorpusFolder::Open(const std::string& name) const {
  const fs::path file = fs::path(path_) / name;
  if (IsBrokenLink(file)) throw Error("{}: the link leads nowhere", file.native());
  if (fs::exists(file) && IsMisnamed(file)) {
    throw Error("{}: the expectations of NAME{} must be called NAME{}", file.native(), kExtension,
                kExpectationsExtension);
  }
  return Bundle::Open(BundlePath(name));
}

std::string CorpusFolder::BundlePath(const std::string& name) const {
  return fs::path(path_) / (name + std::string(kExtension));
}

std::string CorpusFolder::ExpectationsPath(const std::string& name) const {
  return fs::path(path_) / (name + std::string(kExpectationsExtension));
}

Expectations CorpusFolder::ExpectationsOf(const std::string& name) const {
  const std::string text = ReadExpectationsText(ExpectationsPath(name));
  try {
    return ParseExpectations(text);
  } catch (const Error& error) {
    throw Error("{}: {}", ExpectationsPath(name), error.what());
  }
}

}  // namespace gemmrepro
