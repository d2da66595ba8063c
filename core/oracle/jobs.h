// Every check is a job: a function of an index that runs unchanged on the GPU and on the host.
#pragma once

#include "core/oracle/judge_jobs.h"
#include "core/oracle/memory_jobs.h"

#define GEMMREPRO_JOBS(X) \
  X(ProductJob) X(GradientJob) X(AmaxJob) X(FillJob) X(CopyJob) X(ZoneJob) X(ScanJob)
