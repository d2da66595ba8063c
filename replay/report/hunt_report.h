#pragma once

#include <functional>

#include "proto/read/bundle.h"
#include "replay/report/document.h"
#include "replay/report/hunt_report.pb.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

// `open` gives the bundle of a kind, by its name.
pb::HuntReport ReportOnHunt(const pb::HuntState& state,
                            const std::function<Bundle(const std::string&)>& open);
pb::FoundKind KindInWords(const pb::Kind& kind, const Bundle& bundle, const pb::HuntState& state);

// These are in hunt_words.cc.
// "cublasLtMatmul NN f16, m=8 n=1 k=584 gives a wrong result".
std::string KindText(const pb::FoundKind& kind);
// "X was 7904 and 9976 in the recording."
std::string SizeName(const pb::SizeFindings& size);
Document DocumentOf(const pb::HuntReport& report);
std::string JunitXml(const pb::HuntReport& report);
// In hunt_page.cc. It draws a map of each swept size.
std::string HtmlPage(const pb::HuntReport& report);

}  // namespace gemmrepro
