// The report of `diff` on two bundles.
#pragma once

#include "replay/compare/windows.h"
#include "replay/report/document.h"
#include "replay/search/algorithm_that_ran.h"

namespace gemmrepro {

struct DiffSide {
  const Bundle& bundle;
  AlgorithmThatRan ran;
};

pb::Report DiffReport(const Both<DiffSide>& sides, pb::OperandComparison operands);
Document DiffDocument(const pb::Report& report);

}  // namespace gemmrepro
