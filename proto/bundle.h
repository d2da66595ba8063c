#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/base/file.h"
#include "core/oracle/operands.h"
#include "proto/bundle.pb.h"
#include "proto/container.h"

namespace gemmrepro {

// An open bundle whose manifest has been validated. Its operands are read only on request.
class Bundle {
 public:
  // Throws Error, naming `name`, for anything but a bundle with a sound manifest.
  Bundle(File file, std::string name);
  static Bundle Open(const std::string& path);
  // A bundle in memory. The operands are those that the manifest lists.
  static Bundle Make(const pb::Manifest& manifest, const Operands* operands = nullptr);

  const std::string& name() const { return name_; }
  const File& file() const { return file_; }
  const pb::Manifest& manifest() const { return manifest_; }
  const pb::Event& subject() const {
    return manifest_.events(static_cast<int>(manifest_.subject()));
  }
  bool HasInputs() const { return manifest_.operands_size() > 0; }
  bool HasOutputs() const;

  // Throws Error if the file is not as long as its header says.
  void RequireWhole() const;
  // Gives each operand to `take`, a chunk at a time, with the chunk's offset in it.
  void ReadOperands(
      const std::function<void(const pb::Operand&, int64_t, std::string_view)>& take) const;
  // Into operands laid out for the subject.
  void ReadOperands(const Operands& operands) const;
  // Writes `manifest` and, if it lists any, this bundle's operands into an empty file.
  void WriteWith(const pb::Manifest& manifest, const File& output) const;
  // The same, under a name, complete or not at all.
  void SaveWith(const pb::Manifest& manifest, const std::string& path) const;

 private:
  void ReadManifest();

  File file_;
  std::string name_;
  FileHeader header_;
  pb::Manifest manifest_;
};

// Throws Error if the manifest cannot be worked with. A call that cuBLAS would refuse is sound.
void Validate(const pb::Manifest& manifest);

}  // namespace gemmrepro
