#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmrepro {

// The formatter is compiled once, behind this function, so that no binary needs libfmt.so.
std::string FormatPacked(fmt::string_view format, fmt::format_args args);

template <class... Args>
std::string Format(fmt::format_string<Args...> format, Args&&... args) {
  return FormatPacked(format, fmt::make_format_args(args...));
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator);
// "a, b and c", with `last` in place of "and".
std::string Enumerate(const std::vector<std::string>& parts, std::string_view last = "and");
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string_view Trim(std::string_view text);
bool Contains(std::string_view text, std::string_view part);

// "11,528".
std::string Digits(int64_t value);
// "1 call", "2,000 calls".
std::string Count(int64_t count, std::string_view noun);
// "32 MiB" where that is exact, else "36,880 bytes".
std::string ExactBytes(int64_t bytes);
// "1.4 GiB".
std::string RoundBytes(int64_t bytes);

// The whole of `text` as a decimal integer.
std::optional<int64_t> ParseInteger(std::string_view text);
// A size such as "4096", "64K" or "2GiB".
std::optional<int64_t> ParseBytes(std::string_view text);

// With a capital and a full stop.
std::string Sentence(std::string text);
// One word to a shell.
std::string ShellWord(std::string_view text);
// The same, for a path, which must not look like an option.
std::string PathWord(std::string_view path);

// Valid UTF-8 with no control or direction characters: those become "\xNN".
std::string Printable(std::string_view text);
std::string ErrnoText(int error);

}  // namespace gemmrepro
