// The commands that move a failure between people: share, import and export.
#pragma once

#include <string>

#include "replay/exchange/import/flags.h"

namespace gemmrepro {

struct ExchangeArguments {
  std::string file;
  std::string output;
  bool json = false;
  bool strip = false;
  bool zip = false;
  bool reproducer = false;
  std::string to;
  CallFlags call;
};

int RunShare(const ExchangeArguments& arguments);
int RunImport(const ExchangeArguments& arguments);
int RunExport(const ExchangeArguments& arguments);

}  // namespace gemmrepro
