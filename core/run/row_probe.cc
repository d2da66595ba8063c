#include "core/run/row_probe.h"

#include <algorithm>
#include <cstring>

#include "core/case/edits.h"
#include "core/cuda/transfer.h"

namespace gemmrepro {
namespace {

// Numbers of one type, ready to be copied. Those at 2i and 2i + 1 differ only in sign.
class Palette {
 public:
  static constexpr uint64_t kNumbers = 4096;
  static constexpr uint64_t kZero = kNumbers;
  static constexpr uint64_t kOne = kNumbers + 1;

  explicit Palette(int type) : width_(FormatOf(type).bytes), bytes_((kOne + 1) * width_) {
    // Sizes that lie this far apart make even short sums round.
    constexpr int kOctaves = 7;
    for (uint64_t i = 0; i < kNumbers; ++i) {
      const uint64_t noise = Mix(i / 2 + 1);
      const double size = (1 + static_cast<double>(noise >> 12) * 0x1p-52) *
                          PowerOfTwo(-1 - static_cast<int>(noise % kOctaves));
      Store(&bytes_[i * width_], type, i % 2 == 0 ? size : -size);
    }
    Store(&bytes_[kOne * width_], type, 1);
  }

  void Copy(uint64_t number, char* to) const { std::memcpy(to, &bytes_[number * width_], width_); }

 private:
  size_t width_;
  std::vector<char> bytes_;
};

// Which of a Palette's numbers an element gets. None depends on its column of D, or on its batch.
// In the even rows of D, term l cancels term k - 1 - l, and nothing is added.
uint64_t NumberFor(Role role, int64_t i, int64_t j, int64_t k, uint64_t part) {
  const auto drawn = [&](int64_t first, int64_t second) {
    return Mix(((first << 8) + (part << 7) + static_cast<int>(role)) << 24 ^ second) %
           Palette::kNumbers;
  };
  const bool cancels = i % 2 == 0;
  if (role == Role::b) return drawn(0, std::min(i, k - 1 - i));
  if (IsOneOf(role, Role::c, Role::bias)) return cancels ? Palette::kZero : drawn(i, 0);
  if (role != Role::a) return part == 0 ? Palette::kOne : Palette::kZero;
  const int64_t mirror = k - 1 - j;
  if (!cancels || j < mirror) return drawn(i, j);
  return j == mirror ? Palette::kZero : drawn(i, mirror) ^ 1;
}

void FillForRows(const View& view, Role role, int64_t k) {
  const Palette palette(view.type);
  const bool by_rows = view.col_step < view.row_step;
  for (int64_t batch = 0; batch < view.batches; ++batch) {
    for (int64_t line = 0; line < (by_rows ? view.rows : view.cols); ++line) {
      for (int64_t along = 0; along < (by_rows ? view.cols : view.rows); ++along) {
        const auto [i, j] = by_rows ? std::pair(line, along) : std::pair(along, line);
        char* element = view.At(batch, i, j);
        palette.Copy(NumberFor(role, i, j, k, 0), element);
        if (view.imaginary != 0)
          palette.Copy(NumberFor(role, i, j, k, 1), element + view.imaginary);
      }
    }
  }
}

bool Covers(const Matrix& written, const Matrix& wanted) {
  const bool has_same_lines =
      written.ld == wanted.ld || (LinesOf(written).count == 1 && LinesOf(wanted).count == 1);
  return has_same_lines && (written.stride == wanted.stride || wanted.batch == 1) &&
         written.rows >= wanted.rows && written.cols >= wanted.cols &&
         written.batch >= wanted.batch;
}

}  // namespace

void RowProbe::WriteInputs(const Call& call) {
  const Queue queue = launcher_.queue();
  for (const auto& info : kRoles) {
    const Role role = info.key;
    if (!HoldsData(call, role) || UseOf(call, role) != Use::kInput) continue;
    const Matrix shape = ShapeOf(call, role);
    if (Covers(written_[role], shape)) continue;
    bytes_.resize(PackedBytes(shape));
    FillForRows(MakeView(call, role, Packed(shape), bytes_.data()), role, call.k());
    Upload(queue, call, {.role = role, .bytes = bytes_});
    queue.Wait();
    written_[role] = role == Role::c && InPlace(call) ? Matrix{} : shape;
  }
}

void RowProbe::ReadOutput(const Call& call, RowResult& result) {
  const Matrix shape = ShapeOf(call, Role::d);
  bytes_.resize(PackedBytes(shape));
  Download(launcher_.queue(), call, {.role = Role::d, .output = true, .bytes = bytes_});
  launcher_.queue().Wait();
  const std::string_view all(bytes_.data(), bytes_.size());
  const size_t row = all.size() / (staged_.call().batch() > 1 ? call.batch() : call.n());
  result.bits = std::hash<std::string_view>()(all.substr(0, row));
  result.rows_agree = all.substr(row) == all.substr(0, all.size() - row);
}

RowResult RowProbe::Run(const Case& largest, const Case& sized, bool timed,
                        const RunSupport& support) {
  const Queue queue = launcher_.queue();
  if (Case bare = AsStaged(WithKnownScalars(largest)); !stage_ || bare != staged_) {
    stage_.reset();
    staged_ = std::move(bare);
    stage_ = std::make_unique<Stage>(queue, staged_, PerRole<bool>{});
    written_ = {};
    WriteInputs(stage_->call());
  }
  Call call = CallOf(WithKnownScalars(sized));
  const Pointer workspace = workspace_.Place(call, false);
  call.pointers = stage_->call().pointers;
  call.pointers[Role::workspace] = workspace;
  WriteInputs(call);
  SetScalars(queue, {.passes = {{.alpha = call.alpha, .beta = call.beta}}}, call);

  RowResult result{
      .run = {.not_judged = "only its bits were compared", .algorithm = call.algorithm}};
  RunResult& run = result.run;
  support.in_cublas(true);
  try {
    run.status = launcher_.Launch(call);
    queue.Wait();
  } catch (const CudaError& error) {
    run.cuda_error = error.code();
  }
  support.in_cublas(false);
  if (const Algorithm seen = support.observe ? support.observe(run.status) : Algorithm{};
      !run.algorithm.present)
    run.algorithm = seen;
  if (IsFailure(run.result())) return result;
  ReadOutput(call, result);
  if (!timed) return result;
  support.in_cublas(true);
  run.seconds_per_call = SecondsPerCall(launcher_, call);
  support.in_cublas(false);
  return result;
}

}  // namespace gemmrepro
