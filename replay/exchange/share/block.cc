#include "replay/exchange/share/block.h"

#include <absl/strings/escaping.h>
#include <zlib.h>

#include <cctype>
#include <vector>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

constexpr std::string_view kOpening = "gemmrepro{";
constexpr size_t kLineLength = 76;

std::string HeaderOf(std::string_view bytes) {
  return Format("{}:{:08x}:", bytes.size(),
                crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

// The length of the colour code or quoted-printable escape that starts `text`, or 0.
size_t EscapeLength(std::string_view text) {
  if (text.starts_with("\x1b["))
    return std::min(text.find_first_not_of("0123456789;", 2), text.size() - 1) + 1;
  const auto is_hex = [&](size_t at) { return std::isxdigit(static_cast<uint8_t>(text[at])) != 0; };
  return text.size() > 2 && text[0] == '=' && is_hex(1) && is_hex(2) ? 3 : 0;
}

std::string BlockCharacters(std::string_view text) {
  std::string kept;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const size_t length = EscapeLength(text.substr(at)); length > 0)
      at += length - 1;
    else if (std::isalnum(static_cast<uint8_t>(text[at])) != 0 ||
             Contains("+/:{}", text.substr(at, 1)))
      kept += text[at];
  }
  return kept;
}

}  // namespace

std::string Base64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  return bytes;
}

std::string TextBlock(std::string_view bytes) {
  std::string data = Base64(bytes);
  data.resize(data.find_last_not_of('=') + 1);  // In an e-mail, '=' may be taken for an escape.
  data += '}';
  std::string text = Format("{}{}\n", kOpening, HeaderOf(bytes));
  for (size_t at = 0; at < data.size(); at += kLineLength)
    text += data.substr(at, kLineLength) + "\n";
  return text;
}

bool HoldsBlock(std::string_view text) { return Contains(BlockCharacters(text), kOpening); }

std::string ReadBlock(std::string_view text) {
  const std::string kept = BlockCharacters(text);
  std::vector<std::string_view> blocks;
  std::optional<std::string> sound;
  for (size_t at = kept.find(kOpening); at != std::string::npos; at = kept.find(kOpening, at)) {
    at += kOpening.size();
    const std::string_view block =
        blocks.emplace_back(std::string_view(kept).substr(at, kept.find_first_of("{}", at) - at));
    const size_t data = block.rfind(':') + 1;
    std::optional<std::string> bytes = FromBase64(block.substr(data));
    if (!sound && bytes && block.substr(0, data) == HeaderOf(*bytes)) sound = std::move(bytes);
  }
  if (!sound)
    throw Error(
        "the bundle in this text is damaged or cut short: it fails its checksum. Copy the whole "
        "post again");
  // A reply may quote part of the same block. Any other block leaves open which one is meant.
  const std::string header = HeaderOf(*sound);
  for (const std::string_view block : blocks) {
    if (!block.starts_with(header))
      throw Error("this text holds more than one bundle; keep only the one that you want");
  }
  return *sound;
}

}  // namespace gemmrepro
