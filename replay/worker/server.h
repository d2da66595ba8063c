#pragma once

namespace gemmrepro {

// Serves requests until the socket closes. Only workers ever load CUDA.
[[noreturn]] void ServeAsWorker();

}  // namespace gemmrepro
