#pragma once

#include <string>
#include <vector>

#include "proto/read/bundle.h"

namespace gemmrepro {

struct Post {
  std::string markdown;
  // Of the bundle that goes with it, and what had to be left out of that one.
  pb::Manifest manifest;
  std::vector<std::string> left_out;
};

// With the bundle inside it, in at most 30,000 characters; 3,000 for one call with no operands.
// Throws Error if even the bare call is too large.
Post PostWithBlock(const Bundle& bundle);
// To go with an attachment.
Post PostForZip(const Bundle& bundle);
// What a reader of the bundle learns about its sender.
std::vector<std::string> Revealed(const pb::Manifest& manifest);

}  // namespace gemmrepro
