// Copies between a buffer on the device and its packed form on the host.
#pragma once

#include "core/call/call.h"
#include "core/cuda/driver.h"
#include "core/oracle/operands.h"

namespace gemmrepro {

// Both only queue the copies. A pointer array's elements must be known.
void Upload(Queue queue, const Call& part, const OperandData& operand);
void Download(Queue queue, const Call& part, const OperandData& operand);

// Fetches every input, or every output, and waits.
void DownloadAll(Queue queue, const std::vector<Call>& parts, const Operands& operands,
                 bool outputs);

}  // namespace gemmrepro
