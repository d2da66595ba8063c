// A static cuBLAS that lacks most of the functions that gemmrepro knows, as old releases lack some.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cublasCreate_v2(void** /*handle*/) { return 1; }
