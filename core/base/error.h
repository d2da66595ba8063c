#pragma once

#include <stdexcept>
#include <utility>

#include "core/base/text.h"

namespace gemmrepro {

// The project's own errors. A failing cuBLAS call is data, and never one of these.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(Format(format, std::forward<Args>(args)...)) {}
};

// This library or machine cannot make the call.
class Impossible : public Error {
 public:
  using Error::Error;
};

}  // namespace gemmrepro
