// Reads a .gemmtrace file from its start to its end, or to the first damage. It keeps a few dozen
// bytes for each distinct call, and nothing for a GEMM.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/base/file.h"
#include "proto/bundle.pb.h"
#include "proto/write/trace_format.h"

namespace gemmrepro {

// Hashes of the parts of a TracedCall that decide how two GEMMs are compared.
struct CallDigest {
  uint32_t size = 0;     // m, n, k, the batch and the groups.
  uint32_t layout = 0;   // Types, transposes and orders. Where they differ, so do the fingerprints.
  uint32_t meaning = 0;  // alpha, beta and the epilogue.
  uint32_t row = 0;      // All but n and the batch.
  uint32_t kernels = 0;  // Their names. 0 where none was seen.
  uint32_t grids = 0;
  uint32_t algorithm = 0;  // 0 where it was not seen.
  bool has_fingerprints = false;
  bool has_all_inputs = false;
  bool has_first_row = false;
};

struct PlaceDigest {
  uint64_t exact = 0;          // 0 where nothing is known of the place.
  uint64_t without_lines = 0;  // It survives an edit of the source.
  uint32_t thread = 0;         // Counts the trace's threads from 0.
};

class TraceReader {
 public:
  // Beyond this many definitions of one kind, a trace is not read.
  static constexpr size_t kMostDefinitions = 1 << 22;

  enum class End : uint8_t { kNotReached, kInOrder, kCutShort, kDamaged, kTooManyDefinitions };

  // Throws Error, naming `name`, for anything that does not begin as a trace.
  TraceReader(File file, std::string name);

  const std::string& name() const { return name_; }
  const pb::TracedProcess& process() const { return process_; }

  // False once there is no more.
  bool Next(TracedGemm& gemm);
  End end() const { return end_; }
  // Of the part that has been read.
  int64_t bytes_read() const { return offset_; }
  int64_t gemms_read() const { return gemms_read_; }
  int64_t gemms_missing() const { return gemms_missing_; }
  size_t threads() const { return threads_.size(); }
  bool HasSize(uint32_t size) const { return sizes_.contains(size); }
  bool HasPlace(uint64_t exact) const { return exact_places_.contains(exact); }

  // These are for a GEMM that Next() has given.
  const CallDigest& CallOf(const TracedGemm& gemm) const { return calls_[gemm.call - 1].digest; }
  const PlaceDigest& PlaceOf(const TracedGemm& gemm) const {
    return places_[gemm.place - 1].digest;
  }
  // These read the file again. The first throws Error where the call is not sound.
  pb::TracedCall ReadCall(const TracedGemm& gemm) const;
  pb::TracedPlace ReadPlace(const TracedGemm& gemm) const;
  pb::Environment ReadEnvironment(const TracedGemm& gemm) const;
  std::string ReadKernelName(uint32_t number) const;

 private:
  // Where an entry's bytes lie in the file.
  struct Span {
    int64_t offset : 43 = 0;
    uint64_t size : 21 = 0;
  };

  template <class Digest>
  struct Defined {
    Span span;
    Digest digest;
  };

  struct Entry {
    TraceEntry kind{};
    std::string_view bytes;
    Span span;
  };

  void ReadHeader();
  // Makes sure of that many bytes in `unread_`, as far as the file has them.
  void Buffer(size_t bytes);
  // False at the end, which is then set.
  bool NextEntry(Entry& entry);
  bool ReadGemm(std::string_view bytes, TracedGemm& gemm) const;
  // These return whether the entry is sound.
  bool TakeIn(const Entry& entry);
  bool DefineCall(const Entry& entry);
  bool DefinePlace(const Entry& entry);
  std::string BytesAt(Span span) const { return file_.ReadAt(span.offset, span.size); }

  File file_;
  std::string name_;
  std::string buffer_;
  std::string_view unread_;
  int64_t offset_ = 0;  // Of `unread_` in the file.
  End end_ = End::kNotReached;
  pb::TracedProcess process_;
  pb::TracedCall scratch_;
  std::vector<Defined<CallDigest>> calls_;
  std::vector<Defined<PlaceDigest>> places_;
  std::vector<Defined<uint64_t>> kernel_names_;
  // Each with the number of calls that were defined before it.
  std::vector<Defined<size_t>> environments_;
  std::unordered_set<uint64_t> exact_places_;
  std::unordered_set<uint32_t> sizes_;
  std::unordered_map<uint32_t, uint32_t> threads_;  // From the trace's numbers to ours.
  int64_t gemms_read_ = 0;
  int64_t gemms_missing_ = 0;
};

}  // namespace gemmrepro
