// One reader for each kind of text. Each is given the passages that follow its anchors, in order.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "replay/import/harvest.h"

namespace gemmrepro {

// PyTorch's error messages, and its TunableOp files.
class PyTorchReader {
 public:
  explicit PyTorchReader(Harvest& harvest) : harvest_(harvest) {}

  void ReadStatus(Passage passage);   // After "CUBLAS_STATUS_".
  void ReadMessage(Passage passage);  // After "transpose_mat1".
  void ReadTunable(Passage passage);  // After "TunableOp_".
  void ReadValidator(Passage passage);
  // Call it when no message follows the last status.
  void Finish();

 private:
  Harvest& harvest_;
  // Of a message whose numbers are yet to come.
  std::optional<int32_t> status_;
  bool with_bias_ = false;
  bool rows_have_lds_ = false;
};

// CUBLAS_LOGINFO_DBG's blocks.
class ClassicLogReader {
 public:
  explicit ClassicLogReader(Harvest& harvest) : harvest_(harvest) {}

  void Read(Passage passage);  // After "I! cuBLAS (v".

 private:
  Harvest& harvest_;
  // The modes and workspace of each handle, by process and address.
  std::map<std::pair<int64_t, int64_t>, CallRecord> handles_;
};

// One "key=value" of cuBLASLt's log. The end of "group=[...]" is a field with no key.
struct LogField {
  std::string_view group;
  std::string_view key;
  std::string_view value;
};
using LogFields = std::vector<LogField>;

// Leaves out a last value that a cut may have shortened.
void SplitLogFields(Passage passage, LogFields& fields);
std::optional<std::string_view> FindField(const LogFields& fields, std::string_view key,
                                          std::string_view group = {});
// Equal for lines that differ only in addresses beyond their alignment.
uint64_t FingerprintOf(const LogFields& fields);
// These throw Error, with the reason for a refusal.
Matrix ReadLogLayout(const LogFields& fields, std::string_view group);
void ReadLogAttributes(const LogFields& fields, std::string_view group, Draft& draft);
// The matrices' addresses, the workspace, the algorithm and beta.
void ReadLogArguments(const LogFields& fields, Draft& draft);

// CUBLASLT_LOG_LEVEL's lines.
class LtLogReader {
 public:
  explicit LtLogReader(Harvest& harvest) : harvest_(harvest) {}

  void Read(Passage passage);  // After "[cublasLt][".
  void Finish();

 private:
  // A line that matters only if an error follows it, and so is not parsed until then.
  struct SavedLine {
    std::string text;
    std::vector<Gap> gaps;

    void Save(Passage passage);
    LogFields Fields() const;
  };

  struct Thread {
    SavedLine query;
    SavedLine call;
    SavedLine desc;
    std::vector<SavedLine> layouts;
    bool attributes_lost = false;
    std::optional<size_t> last_traced;
  };

  void ReadApi(std::string_view function, Passage passage, Thread& thread);
  void ReadTrace(std::string_view function, Passage passage, Thread& thread);
  void ReadError(Passage passage, Thread& thread);
  void AddQuery(Thread& thread, bool failed, const std::string& note);
  void AddRefusedCall(const Thread& thread, const std::string& note);

  Harvest& harvest_;
  std::map<int64_t, Thread> threads_;
  LogFields fields_;
  std::unordered_map<uint64_t, std::optional<size_t>> seen_;
};

}  // namespace gemmrepro
