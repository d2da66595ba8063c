// One reader for each kind of text. Each is given the passages that follow its anchors, in order.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "replay/exchange/import/found_calls.h"
#include "replay/exchange/import/lt_line.h"

namespace gemmrepro {

// PyTorch's error messages, and its TunableOp files.
class PyTorchReader {
 public:
  explicit PyTorchReader(FoundCalls& calls) : found_(calls) {}

  void ReadStatus(Passage passage);   // After "CUBLAS_STATUS_".
  void ReadMessage(Passage passage);  // After "transpose_mat1".
  void ReadTunable(Passage passage);  // After "TunableOp_".
  void ReadValidator(Passage passage);
  // Call it when no message follows the last status.
  void Finish();

 private:
  FoundCalls& found_;
  // Of a message whose numbers are yet to come.
  std::optional<int32_t> status_;
  bool with_bias_ = false;
  bool rows_have_lds_ = false;
};

// CUBLAS_LOGINFO_DBG's blocks.
class ClassicLogReader {
 public:
  explicit ClassicLogReader(FoundCalls& calls) : found_(calls) {}

  void Read(Passage passage);  // After "I! cuBLAS (v".

 private:
  FoundCalls& found_;
  // The modes and workspace of each handle, by process and address.
  std::map<std::pair<int64_t, int64_t>, CallRecord> handles_;
};

// CUBLASLT_LOG_LEVEL's lines.
class LtLogReader {
 public:
  explicit LtLogReader(FoundCalls& calls) : found_(calls) {}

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

  FoundCalls& found_;
  std::map<int64_t, Thread> threads_;
  LogFields fields_;
  std::unordered_map<uint64_t, std::optional<size_t>> seen_;
};

}  // namespace gemmrepro
