#define FMT_HEADER_ONLY
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <system_error>

namespace gemmrepro {
namespace {

constexpr std::array<std::string_view, 5> kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};

// The length of the harmless UTF-8 character that starts `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLeast = {0xA0, 0x800, 0x10000};
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool reserved = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF;
  return code >= kLeast[length - 2] && code <= 0x10FFFF && !reorders && !reserved ? length : 0;
}

}  // namespace

std::string FormatPacked(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string Enumerate(const std::vector<std::string>& parts, std::string_view last) {
  if (parts.size() < 2) return Join(parts, "");
  return Format("{} {} {}", Join({parts.begin(), parts.end() - 1}, ", "), last, parts.back());
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view Trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string Digits(int64_t value) {
  const uint64_t size = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  return fmt::format("{}{}", value < 0 ? "-" : "", fmt::group_digits(size));
}

std::string Count(int64_t count, std::string_view noun) {
  return Format("{} {}{}", Digits(count), noun, count == 1 ? "" : "s");
}

std::string ExactBytes(int64_t bytes) {
  size_t unit = 0;
  for (; unit + 1 < kUnits.size() && bytes != 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
  return unit == 0 ? Count(bytes, "byte") : Format("{} {}", Digits(bytes), kUnits[unit]);
}

std::string RoundBytes(int64_t bytes) {
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; unit + 1 < kUnits.size() && value >= 1024; ++unit) value /= 1024;
  return unit == 0 ? Count(bytes, "byte") : Format("{:.1f} {}", value, kUnits[unit]);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> ParseBytes(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<int64_t> value = ParseInteger(text.substr(0, digits));
  const std::string_view suffix = Trim(text.substr(digits));
  if (!value || suffix.empty()) return value;
  for (size_t unit = 1; unit < kUnits.size(); ++unit) {
    const std::string_view name = kUnits[unit];
    const bool named =
        suffix == name || suffix == name.substr(0, 1) || suffix == Format("{}B", name[0]);
    if (named && *value <= (INT64_MAX >> (10 * unit))) return *value << (10 * unit);
  }
  return std::nullopt;
}

std::string Printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    size_t run = 0;
    while (const size_t length = run < text.size() ? PrintableLength(text.substr(run)) : 0)
      run += length;
    result += text.substr(0, run);
    if (run < text.size()) result += Format("\\x{:02x}", static_cast<uint8_t>(text[run++]));
    text.remove_prefix(run);
  }
  return result;
}

std::string Sentence(std::string text) {
  if (text.empty()) return text;
  if (!text.starts_with("cu"))
    text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text + ".";
}

std::string ShellWord(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:=,@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string PathWord(std::string_view path) {
  return ShellWord(Format("{}{}", path.starts_with('-') && path != "-" ? "./" : "", path));
}

std::string ErrnoText(int error) { return std::generic_category().message(error); }

}  // namespace gemmrepro
