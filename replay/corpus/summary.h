// What a corpus's cases come to.
#pragma once

#include "replay/corpus/corpus.pb.h"
#include "replay/report/document.h"

namespace gemmrepro {

// Sorts the cases, and sets the totals and the exit status.
void Conclude(pb::CorpusReport& report);
bool WasAllSkipped(const pb::CorpusReport& report);
Document DocumentOf(const pb::CorpusReport& report);
std::string JunitXml(const pb::CorpusReport& report);

}  // namespace gemmrepro
