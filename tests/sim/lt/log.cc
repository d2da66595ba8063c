#include "tests/sim/lt/log.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <string>

#include "tests/sim/lt/algorithms.h"

namespace sim {
namespace {

enum Level : uint8_t { kError = 1, kTrace, kHint, kInfo, kApi };
constexpr const char* kLevelNames[] = {"Off", "Error", "Trace", "Hint", "Info", "Api"};

constexpr const char* kMatrixKeys[] = {"A", "B", "C", "D"};
constexpr const char* kLayoutKeys[] = {"Adesc", "Bdesc", "Cdesc", "Ddesc"};

int MaskOfLevel(int level) { return (1 << std::clamp(level, 0, 6)) - 1; }

struct Logger {
  Logger() {
    if (const char* bits = std::getenv("CUBLASLT_LOG_MASK")) mask = std::atoi(bits);
    if (const char* level = std::getenv("CUBLASLT_LOG_LEVEL")) mask = MaskOfLevel(std::atoi(level));
    const char* pattern = std::getenv("CUBLASLT_LOG_FILE");
    if (pattern == nullptr) return;
    std::string name = pattern;
    if (const size_t at = name.find("%i"); at != std::string::npos)
      name.replace(at, 2, std::to_string(getpid()));
    file = std::fopen(name.c_str(), "w");
  }

  std::atomic<int> mask = 0;
  std::atomic<FILE*> file = stdout;
  std::atomic<cublasLtLoggerCallback_t> callback = nullptr;
};

Logger& TheLogger() {
  static Logger logger;
  return logger;
}

bool Logs(Level level) { return (TheLogger().mask & (1 << (level - 1))) != 0; }

// As in cuBLASLt, a line is one write, and has the number of its thread.
void Write(Level level, const std::string& function, const char* message) {
  const Logger& logger = TheLogger();
  if (const auto callback = logger.callback.load()) callback(level, function.c_str(), message);
  FILE* file = logger.file;
  if (file == nullptr) return;
  const std::time_t now = std::time(nullptr);
  std::tm parts;
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &parts));
  flockfile(file);
  std::fprintf(file, "[%s][cublasLt][%ld][%s][%s] %s\n", stamp, syscall(SYS_gettid),
               kLevelNames[level], function.c_str(), message);
  std::fflush(file);
  funlockfile(file);
}

using Names = std::initializer_list<std::pair<int, const char*>>;

// Space-separated key=value pairs. As in cuBLASLt, a value that equals its default is left out.
class Fields {
 public:
  void Text(const char* key, const std::string& value) {
    text_.append(text_.empty() ? "" : " ").append(key).append("=").append(value);
  }
  void Number(const char* key, int64_t value) { Text(key, std::to_string(value)); }
  void Number(const char* key, int64_t value, int64_t usual) {
    if (value != usual) Number(key, value);
  }
  void Name(const char* key, int value, int usual, const std::string& prefix, Names names) {
    if (value == usual) return;
    for (const auto& [number, name] : names) {
      if (number == value) return Text(key, prefix + name);
    }
    Number(key, value);
  }
  void Argument(const char* key, const void* pointer) { Hex(key, "0X%zX", pointer); }
  void Attribute(const char* key, const void* pointer) {
    if (pointer != nullptr) Hex(key, "0x%zx", pointer);
  }
  void Group(const char* key, const Fields& group) {
    Text(key, "[");
    text_.append(group.text_).append("]");
  }
  const char* c_str() const { return text_.c_str(); }

 private:
  void Hex(const char* key, const char* format, const void* pointer) {
    char digits[24];
    std::snprintf(digits, sizeof digits, format, reinterpret_cast<size_t>(pointer));
    Text(key, digits);
  }

  std::string text_;
};

Fields Describe(const Layout& layout) {
  Fields f;
  f.Text("type", Info(layout.type).name);
  f.Number("rows", layout.rows);
  f.Number("cols", layout.cols);
  f.Number("ld", layout.ld);
  f.Name("order", layout.order, 0, "ORDER_", {{1, "ROW"}});
  f.Number("batchCount", layout.batch, 1);
  f.Number("stridedBatchOffset", layout.stride, 0);
  f.Number("planeOffset", layout.plane_offset, 0);
  return f;
}

Fields Describe(const Desc& desc) {
  Fields f;
  f.Name("computeType", desc.compute, -1, "COMPUTE_",
         {{64, "16F"},
          {65, "16F_PEDANTIC"},
          {68, "32F"},
          {69, "32F_PEDANTIC"},
          {70, "64F"},
          {71, "64F_PEDANTIC"},
          {72, "32I"},
          {73, "32I_PEDANTIC"},
          {74, "32F_FAST_16F"},
          {75, "32F_FAST_16BF"},
          {77, "32F_FAST_TF32"}});
  f.Text("scaleType", Info(desc.scale_type).name);
  f.Number("pointerMode", desc.pointer_mode, 0);
  f.Name("transa", desc.transa, 0, "OP_", {{1, "T"}, {2, "C"}});
  f.Name("transb", desc.transb, 0, "OP_", {{1, "T"}, {2, "C"}});
  f.Number("smCountTarget", desc.sm_target, 0);
  f.Name("epilogue", desc.epilogue, 1, "EPILOGUE_",
         {{2, "RELU"},
          {4, "BIAS"},
          {6, "RELU_BIAS"},
          {32, "GELU"},
          {36, "GELU_BIAS"},
          {130, "RELU_AUX"},
          {134, "RELU_AUX_BIAS"},
          {136, "DRELU"},
          {152, "DRELU_BGRAD"},
          {160, "GELU_AUX"},
          {164, "GELU_AUX_BIAS"},
          {192, "DGELU"},
          {208, "DGELU_BGRAD"},
          {256, "BGRADA"},
          {512, "BGRADB"}});
  f.Attribute("biasPointer", desc.bias);
  f.Attribute("aScalePointer", desc.a_scale);
  f.Attribute("bScalePointer", desc.b_scale);
  for (const auto& [key, mode] :
       {std::pair{"aScaleMode", desc.a_scale_mode}, {"bScaleMode", desc.b_scale_mode}}) {
    f.Name(key, mode, 0, "",
           {{1, "VEC16_UE4M3"},
            {2, "VEC32_UE8M0"},
            {3, "OUTER_VEC_32F"},
            {4, "VEC128_32F"},
            {5, "BLK128x128_32F"}});
  }
  return f;
}

Fields Describe(const Algo& algo) {
  Fields f;
  f.Number("algoId", algo.id);
  f.Name("tile", algo.tile, 0, "MATMUL_TILE_",
         {{7, "8x64"}, {12, "32x64"}, {15, "64x64"}, {20, "128x128"}});
  f.Name("stages", algo.stages, 0, "MATMUL_STAGES_", {{9, "32x3"}, {15, "64x3"}, {35, "64xAUTO"}});
  f.Name("reductionScheme", algo.reduction, 0, "REDUCTION_SCHEME_",
         {{1, "INPLACE"}, {2, "COMPUTE_TYPE"}, {4, "OUTPUT_TYPE"}});
  f.Number("numSplitsK", std::max(algo.split_k, 1), 1);
  f.Number("ctaSwizzling", algo.swizzle, 0);
  f.Number("customOption", algo.custom, 0);
  f.Name("clusterShape", algo.cluster, 0, "CLUSTER_SHAPE_", {{2, "1x1x1"}, {3, "2x1x1"}});
  return f;
}

Fields Describe(const Launch& launch) {
  Fields f;
  f.Argument("A", launch.a_data);
  f.Group("Adesc", Describe(launch.a));
  f.Argument("B", launch.b_data);
  f.Group("Bdesc", Describe(launch.b));
  f.Argument("C", launch.c_data);
  f.Group("Cdesc", Describe(launch.c));
  f.Argument("D", launch.d_data);
  f.Group("Ddesc", Describe(launch.d));
  f.Group("computeDesc", Describe(launch.desc));
  f.Group("algo", Describe(launch.algo));
  f.Argument("workSpace", launch.workspace);
  f.Number("workSpaceSizeInBytes",
           launch.desc.classic ? WorkspaceNeed(launch, launch.algo) : launch.workspace_bytes);
  f.Number("beta", !launch.BetaIsZero());
  f.Number("outOfPlace", launch.c_data != launch.d_data);
  f.Argument("stream", launch.stream);
  return f;
}

// A classic call is logged under a name that spells its input, scale and output types.
std::string FunctionName(const Problem& problem) {
  std::string name = "cublasLt";
  const Names letters = {{CUDA_R_16F, "H"}, {CUDA_R_16BF, "T"}, {CUDA_R_32F, "S"},
                         {CUDA_R_64F, "D"}, {CUDA_C_32F, "C"},  {CUDA_C_64F, "Z"},
                         {CUDA_R_8I, "B"},  {CUDA_R_32I, "I"},  {CUDA_C_8I, "K"}};
  for (const int type : {problem.a.type, problem.desc.scale_type, problem.d.type}) {
    for (const auto& [number, letter] : letters) {
      if (problem.desc.classic && number == type) name += letter;
    }
  }
  return name + "Matmul";
}

}  // namespace

void LogRefusal(const void* desc) {
  if (!Logs(kInfo)) return;
  char message[80];
  std::snprintf(message, sizeof message, "The simulation refuses the problem of %p.", desc);
  Write(kInfo, "cublasLtMatmul", message);
}

void LogNewHandle() {
  if (Logs(kApi)) Write(kApi, "cublasLtCreate", "lightHandle=0X1000");
  const std::string version = std::to_string(Major()) + "." + std::to_string(Version() / 100 % 100);
  if (Logs(kInfo)) Write(kInfo, "cublasLtCreate", ("cuBLASLt v" + version + " device #0:").c_str());
}

void LogLaunch(const Launch& launch) {
  if (Logs(kTrace)) Write(kTrace, FunctionName(launch), Describe(launch).c_str());
}

void LogFailedLaunch(const Launch& launch) {
  if (Logs(kError)) Write(kError, FunctionName(launch), "The simulation cannot launch a kernel.");
}

void LogMaking(const char* function, const void* address, const Desc& desc) {
  if (!Logs(kApi)) return;
  Fields f;
  f.Argument("matmulDesc", address);
  Write(kApi, function, (std::string(f.c_str()) + " " + Describe(desc).c_str()).c_str());
}

void LogMaking(const char* function, const void* address, const Layout& layout) {
  if (!Logs(kApi)) return;
  Fields f;
  f.Argument("matLayout", address);
  Write(kApi, function, (std::string(f.c_str()) + " " + Describe(layout).c_str()).c_str());
}

// The value of an attribute is not logged.
void LogUse(const char* function, const void* object, int attribute) {
  if (!Logs(kApi)) return;
  const std::string_view name = function;
  const bool is_desc = name.starts_with("cublasLtMatmulDesc");
  Fields f;
  f.Argument(is_desc                              ? "matmulDesc"
             : name.starts_with("cublasLtMatrix") ? "matLayout"
                                                  : "pref",
             object);
  f.Name("attr", attribute, -1, "MATMUL_DESC_",
         is_desc ? Names{{3, "TRANSA"}, {4, "TRANSB"}} : Names{});
  Write(kApi, function, f.c_str());
}

void LogMatmul(const MatmulArguments& x) {
  if (!Logs(kApi)) return;
  Fields f;
  for (size_t i = 0; i < x.data.size(); ++i) {
    f.Argument(kMatrixKeys[i], x.data[i]);
    f.Argument(kLayoutKeys[i], x.layouts[i]);
  }
  f.Argument("computeDesc", x.desc);
  f.Argument("algo", x.algo);
  f.Argument("workSpace", x.workspace);
  f.Number("workSpaceSizeInBytes", static_cast<int64_t>(x.workspace_bytes));
  f.Argument("stream", x.stream);
  Problem problem;
  if (x.desc != nullptr && x.layouts[0] != nullptr && x.layouts[3] != nullptr)
    problem = {.desc = Unwrap<Desc>(x.desc),
               .a = Unwrap<Layout>(x.layouts[0]),
               .d = Unwrap<Layout>(x.layouts[3])};
  Write(kApi, FunctionName(problem), f.c_str());
}

void LogQuery(cublasLtMatmulDesc_t desc, const std::array<cublasLtMatrixLayout_t, 4>& layouts,
              const Preference& preference) {
  if (!Logs(kApi)) return;
  Fields f;
  for (size_t i = 0; i < layouts.size(); ++i) {
    if (layouts[i] != nullptr) f.Group(kLayoutKeys[i], Describe(Unwrap<Layout>(layouts[i])));
  }
  Fields limits;
  limits.Text("maxWavesCount", "0.0");
  limits.Number("maxWorkspaceSizeinBytes", static_cast<int64_t>(preference.workspace), 0);
  f.Group("preference", limits);
  if (desc != nullptr) f.Group("computeDesc", Describe(Unwrap<Desc>(desc)));
  Write(kApi, "cublasLtMatmulAlgoGetHeuristic", f.c_str());
}

void LogAnswer(std::span<const cublasLtMatmulHeuristicResult_t> results) {
  if (!Logs(kInfo)) return;
  std::string ids;
  for (const auto& result : results)
    ids += (ids.empty() ? "" : ", ") + std::to_string(Unwrap<Algo>(&result.algo).id);
  Write(kInfo, "cublasLtMatmulAlgoGetHeuristic", (" heuristicResults=[" + ids + "]").c_str());
}

}  // namespace sim

using namespace sim;

extern "C" {

cublasStatus_t cublasLtLoggerSetCallback(cublasLtLoggerCallback_t callback) {
  TheLogger().callback = callback;
  return kOk;
}

cublasStatus_t cublasLtLoggerSetFile(FILE* file) {
  TheLogger().file = file;
  return kOk;
}

cublasStatus_t cublasLtLoggerOpenFile(const char* name) {
  FILE* file = std::fopen(name, "we");
  return file != nullptr ? cublasLtLoggerSetFile(file) : kInvalid;
}

cublasStatus_t cublasLtLoggerSetMask(int mask) {
  TheLogger().mask = mask;
  return kOk;
}

cublasStatus_t cublasLtLoggerSetLevel(int level) {
  return level < 0 || level > 6 ? kInvalid : cublasLtLoggerSetMask(MaskOfLevel(level));
}

}  // extern "C"
