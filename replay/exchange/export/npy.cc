#include <cstring>
#include <filesystem>

#include "core/base/error.h"
#include "core/call/geometry.h"
#include "core/oracle/setup.h"
#include "proto/read/convert.h"
#include "replay/exchange/export/exports.h"

namespace gemmrepro {
namespace {

// Version 1.0 of NumPy's format.
std::string NpyHeader(std::string_view descriptor, std::string_view shape) {
  std::string text =
      Format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descriptor, shape);
  text.resize(RoundUp(std::ssize(text) + 11, 64) - 11, ' ');
  text += '\n';
  const auto size = static_cast<uint16_t>(text.size());
  return Format("\x93NUMPY\x01{}{}{}", '\0', BytesOf(size), text);
}

// NumPy lacks bf16, FP8 and narrow complex types. float32 holds them all exactly.
void WriteArray(const Call& part, Role role, std::string& bytes, const File& file) {
  const Matrix shape = Packed(ShapeOf(part, role));
  const TypeInfo info = InfoOf(shape.type);
  if (info.precision == 0 || bytes.empty() ||
      FindWord(Vocabulary::kOrder, shape.order) == nullptr ||
      (order::IsTiled(shape.order) && shape.ld == 0)) {
    file.Write(NpyHeader("|u1", Format("{},", bytes.size())));
    return file.Write(bytes);
  }
  const View view = MakeView(part, role, shape, bytes.data());
  const bool native = info.complex
                          ? info.real == type::kF64
                          : info.integer || info.real == type::kF16 || info.real == type::kF64;
  const int real = native ? info.real : type::kF32;
  const int size = InfoOf(real).bits / 8;
  const int element = info.complex ? 2 * size : size;
  // A broadcast dimension is stored once, and stays so.
  const int64_t rows = view.row_step == 0 ? 1 : view.rows;
  const int64_t cols = view.col_step == 0 ? 1 : view.cols;
  file.Write(NpyHeader(Format("<{}{}",
                              info.complex   ? 'c'
                              : info.integer ? 'i'
                                             : 'f',
                              element),
                       Format("{}, {}, {}", view.batches, rows, cols)));
  std::string out;
  for (int64_t index = 0; index < view.batches * rows * cols; ++index) {
    const Value value = view.Get(index / cols / rows, index / cols % rows, index % cols);
    alignas(16) std::array<char, 16> stored{};
    Store(stored.data(), real, value.re);
    if (info.complex) Store(stored.data() + size, real, value.im);
    out.append(stored.data(), element);
    if (std::ssize(out) < kMiB) continue;
    file.Write(out);
    out.clear();
  }
  file.Write(out);
}

}  // namespace

std::vector<std::string> WriteNpyFiles(const Bundle& bundle, const std::string& folder) {
  if (!bundle.HasInputs())
    throw Error("{}: it holds no operands; record with --operands to keep them", bundle.name());
  const std::vector<Call> parts = PartsOf(ToCall(bundle.subject().call()));
  std::filesystem::create_directories(folder);
  std::vector<std::string> paths;
  std::string bytes;
  bundle.ReadOperands([&](const pb::Operand& operand, int64_t offset, std::string_view chunk) {
    bytes.resize(offset);
    bytes += chunk;
    if (std::ssize(bytes) < operand.bytes()) return;
    const Role role = FindRole(operand.role()).value_or(Role::workspace);
    const std::string group = parts.size() > 1 ? Format("_group{}", operand.group()) : "";
    AtomicFile output(paths.emplace_back(Format("{}/{}{}.npy", folder, InfoOf(role).name, group)),
                      0600);
    WriteArray(parts.at(operand.group()), role, bytes, output.file());
    output.Commit();
  });
  return paths;
}

}  // namespace gemmrepro
