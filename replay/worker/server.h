#pragma once

namespace gemmrepro {

// The hidden first argument that makes the program a worker, and the descriptor of its socket.
inline constexpr const char* kWorkerArgument = "--as-worker";
inline constexpr int kWorkerSocket = 3;

// Serves requests until the socket closes. Only workers ever load CUDA.
[[noreturn]] void ServeAsWorker();

}  // namespace gemmrepro
