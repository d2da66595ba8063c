#include "capture/engine/describer.h"

#include "core/call/classic.h"
#include "core/cuda/descriptors.h"

namespace gemmrepro {
namespace {

struct Words {
  size_t desc = 0;
  size_t layout = 0;
  size_t preference = 0;
};

// The sizes of the descriptors, in the versions where they are known. Before 12.2.5 a created
// descriptor was smaller than its struct. Elsewhere every attribute is read on every call.
Words DescriptorWords(int version) {
  if (version < 120205 || version >= 131200) return {};
  return version < 130200 ? Words{32, 8, 8} : Words{32, 14, 12};
}

constexpr CallRecord kBlank{};

}  // namespace

void* Describer::Describe(const Cublas& cublas, Entry entry, const Arguments& arguments,
                          Call& call) {
  // A matmul with all its descriptors sets nearly every field, and so need not start from a blank.
  const bool sets_all = FormOf(entry) == Form::kLtMatmul && arguments[Arg::kDesc] != 0;
  if (sets_all) {
    call.in_graph_capture = call.workspace_dropped = false;
    call.group_count = 0;
    call.alpha = call.beta = {};
  } else {
    static_cast<CallRecord&>(call) = kBlank;
  }
  call.groups.clear();
  for (std::vector<Pointer>& elements : call.elements) elements.clear();
  call.entry = entry;
  auto* handle = arguments.As<Handle>(Arg::kHandle);
  call.null_handle = handle == nullptr;
  if (!HasShape(entry)) return nullptr;
  if (IsLt(entry)) {
    DescribeLt(cublas, arguments, call);
    return arguments.As<void*>(Arg::kStream);
  }
  void* stream = nullptr;
  if (handle != nullptr) {
    if (cublas.cublasGetStream_v2 != nullptr) cublas.cublasGetStream_v2(handle, &stream);
    for (size_t i = 0; i < kHandleModes.size(); ++i) {
      int value = 0;
      if (cublas.get_mode[i] != nullptr && cublas.get_mode[i](handle, &value) == status::kSuccess)
        call.settings[kHandleModes[i].setting] = value;
    }
  }
  DescribeClassic(arguments, call);
  return stream;
}

void Describer::DescribeLt(const Cublas& cublas, const Arguments& arguments, Call& call) {
  const Words words = DescriptorWords(cublas.version);
  const auto* desc = arguments.As<const void*>(Arg::kDesc);
  call.null_desc = desc == nullptr;
  if (desc != nullptr) {
    const Desc& known = descs_.Get(cublas, desc, words.desc, [&](Desc& value) {
      CallRecord read = kBlank;
      value.emulation = ReadMatmulDesc(cublas, desc, read);
      value.settings = read.settings;
      value.pointers = read.pointers;
    });
    call.settings = known.settings;
    call.pointers = known.pointers;
    if (known.emulation != nullptr) ReadEmulationDesc(cublas, known.emulation, call);
  }
  static constexpr Matrix kNone{};
  const Matrix* matrix = &kNone;
  const void* previous = nullptr;
  for (const auto& [role, layout_arg, data_arg] : {std::tuple{Role::a, Arg::kADesc, Arg::kA},
                                                   {Role::b, Arg::kBDesc, Arg::kB},
                                                   {Role::c, Arg::kCDesc, Arg::kC},
                                                   {Role::d, Arg::kDDesc, Arg::kD}}) {
    call.pointers[role].address = arguments[data_arg];
    const auto* layout = arguments.As<const void*>(layout_arg);
    if (layout != previous) {
      matrix = layout == nullptr ? &kNone
                                 : &layouts_.Get(cublas, layout, words.layout, [&](Matrix& value) {
                                     value = ReadLayout(cublas, layout);
                                   });
    }
    previous = layout;
    call.matrices[role] = *matrix;
  }
  if (FormOf(call.entry) == Form::kLtHeuristic) {
    if (const auto* preference = arguments.As<const void*>(Arg::kPreference)) {
      const Settings& known =
          preferences_.Get(cublas, preference, words.preference, [&](Settings& value) {
            ReadPreference(cublas, preference, call);
            value = call.settings;
          });
      for (const auto& setting : kSettings) {
        if (setting.owner == Owner::kPreference) call.settings[setting.key] = known[setting.key];
      }
    }
    call.settings[Setting::requested_algorithms] = arguments[Arg::kRequested];
    return;
  }
  call.pointers[Role::alpha].address = arguments[Arg::kAlpha];
  call.pointers[Role::beta].address = arguments[Arg::kBeta];
  call.pointers[Role::workspace].address = arguments[Arg::kWorkspace];
  call.workspace_set = true;
  call.workspace_bytes = arguments[Arg::kWorkspaceBytes];
  if (const auto* algorithm = arguments.As<const void*>(Arg::kAlgo)) {
    call.algorithm = algorithms_.Get(
        cublas, algorithm, 8, [&](Algorithm& value) { value = ReadAlgorithm(cublas, algorithm); });
  } else {
    call.algorithm = {};
  }
}

}  // namespace gemmrepro
