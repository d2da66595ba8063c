// A classic cuBLAS call, to and from its arguments.
#pragma once

#include <vector>

#include "core/call/arguments.h"
#include "core/call/call.h"

namespace gemmrepro {

// Fills in everything that the arguments hold by value, and the groups. It does not read alpha
// or beta of a call that is not grouped, nor the handle.
void DescribeClassic(const Arguments& arguments, Call& call);

// Owns the arrays that a grouped call's arguments point to.
class ClassicArguments {
 public:
  explicit ClassicArguments(const Call& call);
  ClassicArguments(const ClassicArguments&) = delete;
  ClassicArguments& operator=(const ClassicArguments&) = delete;

  // Sets all but the handle and the pointers to operands and to single scalars.
  void Fill(Arguments& arguments) const;

 private:
  const Call& call_;
  std::vector<std::pair<Arg, std::vector<uint8_t>>> arrays_;
};

}  // namespace gemmrepro
