#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gemmrepro {

struct JunitTest {
  enum State : uint8_t { kPassed, kSkipped, kFailed, kError };

  std::string group;
  std::string name;
  double seconds = 0;
  State state = kPassed;
  std::string type;     // Of a failure or an error.
  std::string message;  // Of any but a pass.
  std::string text;     // Of any but a skip.
};

std::string JunitSuite(const std::string& name, double seconds,
                       const std::vector<JunitTest>& tests);

}  // namespace gemmrepro
