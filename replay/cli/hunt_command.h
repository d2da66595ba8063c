#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gemmrepro {

struct HuntArguments {
  std::string recording;
  std::vector<std::string> vary;
  std::string range;

  // A hunt that is resumed keeps those that are not given.
  double seconds = 0;
  std::optional<uint64_t> seed;
  std::optional<int64_t> calls;
  std::optional<int64_t> max_size;
  bool all_algorithms = false;

  std::string output = "gemmrepro-hunt";
  bool resume = false;
  std::string shard;
  bool merge = false;
  bool json = false;
  std::string junit;
  std::string html;

  std::string cublas;
  std::vector<int> devices;
  int jobs = 0;
  double timeout = 0;
  bool past_hangs = false;
  std::optional<double> budget;
};

int RunHunt(const HuntArguments& arguments);

}  // namespace gemmrepro
