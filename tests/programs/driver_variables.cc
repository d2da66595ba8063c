// Keeps the driver's functions in variables of the same names, as some loaders of CUDA do.
extern "C" {

void* cuLaunchKernel = nullptr;

void Keep(void* function) { cuLaunchKernel = function; }

}  // extern "C"
