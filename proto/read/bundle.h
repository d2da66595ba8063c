#pragma once

#include <google/protobuf/arena.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/base/file.h"
#include "core/case/case.h"
#include "core/oracle/operands.h"
#include "proto/bundle.pb.h"
#include "proto/read/queries.h"
#include "proto/write/container.h"

namespace gemmrepro {

// An open bundle whose manifest has been validated. Its operands are read only on request.
class Bundle {
 public:
  // Throws Error, naming `name`, for anything but a bundle with a sound manifest.
  Bundle(File file, std::string name);
  // A file, or a call in a pack.
  static Bundle Open(const std::string& path);
  // A bundle in memory, or in an empty file. `operands` replace any that the manifest lists.
  static Bundle Make(pb::Manifest manifest, std::span<const OperandData> operands = {},
                     File file = File::Anonymous());

  const std::string& name() const { return name_; }
  const File& file() const { return file_; }
  const pb::Manifest& manifest() const { return *manifest_; }
  // Its calls, a step for each of the manifest's events. They are read on first use.
  const Case& calls() const;
  // It lies in the bundle's arena, so another message there can hold it without a copy.
  pb::Manifest* manifest_in_arena() { return manifest_; }
  const pb::Event& subject() const { return SubjectOf(*manifest_); }
  bool HasInputs() const { return manifest_->operands_size() > 0; }
  bool HasOutputs() const { return StoresOutputs(*manifest_); }

  // Throws Error if the file is not as long as its header says.
  void RequireWhole() const;
  // The same, and if an operand fails its checksum. It reads them all.
  void RequireSound() const;
  // Gives each operand to `take`, a chunk at a time, with the chunk's offset in it.
  using Take = std::function<void(const pb::Operand&, int64_t, std::string_view)>;
  void ReadOperands(const Take& take) const;
  // Into operands laid out for the subject.
  void ReadOperands(const Operands& operands) const;
  // A copy in memory with another manifest, and with this bundle's operands if that lists any.
  Bundle With(const pb::Manifest& manifest) const;
  // The same, under a name, complete or not at all.
  void SaveWith(const pb::Manifest& manifest, const std::string& path) const;

 private:
  // Where the chunk at an offset, of a size, is to be expanded.
  using Place = std::function<std::span<char>(const pb::Operand&, int64_t, int64_t)>;

  void ReadManifest();
  void ReadChunks(const Place& place, const Take& take) const;
  void WriteWith(const pb::Manifest& manifest, const File& output) const;

  File file_;
  std::string name_;
  FileHeader header_;
  // A large manifest is tens of thousands of small messages, which an arena allocates faster.
  std::unique_ptr<google::protobuf::Arena> arena_ = std::make_unique<google::protobuf::Arena>();
  pb::Manifest* manifest_ = google::protobuf::Arena::CreateMessage<pb::Manifest>(arena_.get());
  mutable std::optional<Case> calls_;
};

// For a file that holds the bundle in any form. Operands are private to their owner.
inline mode_t FileModeFor(const pb::Manifest& manifest) {
  return manifest.operands_size() > 0 ? 0600 : 0666;
}

}  // namespace gemmrepro
