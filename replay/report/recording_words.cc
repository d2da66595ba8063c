#include "replay/report/recording_words.h"

#include "replay/report/verdict_words.h"

namespace gemmrepro {

std::vector<std::string> SilenceLines(const Silence& silence) {
  using enum Silence::Kind;
  const std::string lead = "nothing was intercepted: ";
  // A process that never had the library, or ended abruptly, has told nothing.
  const std::string unseen =
      "a script reset LD_PRELOAD or ran `env -i`, a setuid program dropped the preload, a "
      "process ended early, or one in the background has yet to make its first call.";
  switch (silence.kind) {
    case kSetuid:
      return {lead + Format("{} is setuid or setgid, so the loader does not preload into it.",
                            silence.file)};
    case kUnknownMajor:
      return {
          lead +
          Format("the program loaded {}, an unknown major of cuBLAS. gemmrepro {} knows 10 to 13.",
                 silence.file, GEMMREPRO_VERSION)};
    case kStaticCublas:
      return {lead + Format("cuBLAS is linked statically into {}, where no preloaded library can "
                            "see its calls.",
                            silence.file),
              "Use a build that links cuBLAS dynamically (PyTorch 1.13 or later, or any from "
              "conda), or link your own program with -lgemmrepro_wrap. Or run it with "
              "CUBLASLT_LOG_LEVEL=2, and give the log to `gemmrepro import`."};
    case kCublasUnused:
      return {
          lead + Format("a process loaded {}, but was not seen to create a handle or make a GEMM.",
                        silence.file),
          "Kernels of Triton, CUTLASS and cuDNN do not go through cuBLAS, and a library opened "
          "with RTLD_DEEPBIND bypasses the hooks. It is also possible that " +
              unseen};
    case kNoCublas:
    case kNoCuda:
      break;
  }
  return {lead + (silence.kind == kNoCuda ? "no process was seen to load cuBLAS or the CUDA driver."
                                          : "no process was seen to load cuBLAS."),
          "Perhaps the program uses none. It is also possible that " + unseen};
}

Document ProblemDocument(const StackProblem& problem) {
  const pb::Verdict verdict = StackProblemInWords(problem);
  return {.headline = "gemmrepro: the program could not load a cuBLAS that it asked for.",
          .mood = Mood::kBad,
          .sections = {VerdictSection(verdict)}};
}

}  // namespace gemmrepro
