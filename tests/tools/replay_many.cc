// Replays each bundle named on stdin in one warm worker, and prints a report a line.
#include <iostream>

#include "replay/lab/pool.h"
#include "replay/report/json.h"
#include "replay/report/reports.h"
#include "replay/search/replay.h"
#include "replay/worker/server.h"

namespace gemmrepro {
namespace {

void ReplayAll() {
  Pool pool({});
  for (std::string path; std::getline(std::cin, path);) {
    const Bundle bundle = Bundle::Open(path);
    pb::Report report = ReportOn("replay", path, bundle, Replay(pool, bundle));
    report.clear_machine();
    report.mutable_manifest()->clear_environment();
    std::string line = ToJson(report);
    std::erase(line, '\n');
    std::cout << line << '\n';
  }
}

}  // namespace
}  // namespace gemmrepro

int main(int argc, char** /*argv*/) {
  try {
    if (argc > 1) gemmrepro::ServeAsWorker();
    gemmrepro::ReplayAll();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
