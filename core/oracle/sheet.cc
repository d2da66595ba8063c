#include "core/oracle/sheet.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace gemmrepro {

std::optional<Sheet> SheetOf(const View& view, int64_t batches) {
  const bool is_plain = view && view.tiling == 0 && view.imaginary == 0 &&
                        WithElementType(view.type, [](auto /*type*/) {});
  if (!is_plain || std::min({view.rows, view.cols, batches}) <= 0 ||
      std::max(view.rows, view.cols) > INT32_MAX)
    return std::nullopt;
  const int64_t element = FormatOf(view.type).bytes;
  const bool by_rows = view.col_step == element && (view.row_step != element || view.rows == 1);
  if (!by_rows && view.row_step != element) return std::nullopt;
  Sheet sheet{.view = view,
              .pitch = by_rows ? view.row_step : view.col_step,
              .batches = batches,
              .length = static_cast<uint32_t>(by_rows ? view.cols : view.rows),
              .lines = static_cast<uint32_t>(by_rows ? view.rows : view.cols),
              .lines_are_rows = by_rows};
  // Long strips waste less on their start and end, but there must be enough to fill a large GPU.
  // An H100 runs this many warps at once. A few more would make it wait for a second round.
  constexpr int64_t kMostWarps = 3072;
  constexpr int64_t kShortest = 8;
  constexpr int64_t kLongest = 128;
  const int64_t lines =
      DivideUp(Times(Times(batches, sheet.lines), sheet.warps_along()), kMostWarps);
  sheet.lines_per_strip = std::min(RoundUp(lines, kShortest), kLongest);
  return sheet;
}

}  // namespace gemmrepro
