#pragma once

#include <string>

#include "replay/report/report.pb.h"

namespace gemmrepro {

// A difference has the names and values of JSON, such as "buffers[a].offset" and "16". This gives
// the same in a person's words: "alignment of A" and "16 bytes". All differences within one
// pointer array get the same words, on both sides.
pb::Difference InPlainWords(pb::Difference difference);

}  // namespace gemmrepro
