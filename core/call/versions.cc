#include "core/call/versions.h"

namespace gemmrepro {

std::optional<VersionSpan> ParseVersionSpan(std::string_view text) {
  constexpr int kPartValues = 100;
  const std::vector<std::string_view> parts = Split(text, '.');
  if (parts.empty() || parts.size() > 3 || text.ends_with('.')) return std::nullopt;
  int first = 0;
  int step = CublasVersion(kPartValues);
  for (const std::string_view part : parts) {
    const int64_t number = ParseInteger(part).value_or(-1);
    if (number < 0 || number >= kPartValues) return std::nullopt;
    step /= kPartValues;
    first += static_cast<int>(number) * step;
  }
  return VersionSpan{first, first + step - 1};
}

std::string WheelOfCublas(int major) {
  return major >= 13 ? "nvidia-cublas" : Format("nvidia-cublas-cu{}", major);
}

}  // namespace gemmrepro
