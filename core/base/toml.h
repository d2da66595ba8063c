// toml++, set up for a stranger's text, and the reading of its tables with errors that name a line.
#pragma once

// Its parser asserts things that malformed text makes false, such as that a key follows "[", and
// then reports the error properly. So its assertions must do nothing. It honours TOML_ASSERT only
// without NDEBUG, under which it would tell the optimiser that they all hold.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include "core/base/error.h"
#include "core/base/toml_stand_ins.h"

namespace gemmrepro {

// `example` is a well-formed line, for the error.
inline toml::table ParseToml(std::string_view text, std::string_view example) {
  try {
    return toml::parse(WithStandIns(text));
  } catch (const toml::parse_error& error) {
    throw Error("line {}: {}. Lines look like this, with straight quotes: {}",
                error.source().begin.line, WithoutStandIns(error.description()), example);
  }
}

// An error that names its line already.
class LocatedError : public Error {
 public:
  using Error::Error;
};

template <class Read>
void ForEachKey(const toml::node& node, const Read& read) {
  if (!node.is_table()) throw Error("it must be a table");
  for (const auto& [key, value] : *node.as_table()) {
    const std::string name = WithoutStandIns(key.str());
    try {
      read(name, value);
    } catch (const LocatedError&) {
      throw;
    } catch (const Error& error) {
      throw LocatedError("line {}: {}: {}", key.source().begin.line, name, error.what());
    }
  }
}

// A bare 13.10 would be read as 13.1.
inline std::string TextOf(const toml::node& node) {
  if (!node.is_string()) throw Error("its value must be in quotes");
  return WithoutStandIns(node.as_string()->get());
}

}  // namespace gemmrepro
