#pragma once

namespace gemmrepro {

// Hooks the driver's functions in each library that links the driver, and listens to what the
// driver prints. It is cheap where no library has been loaded since its last call. Returns whether
// it has hooked any function.
bool HookDriverImports();

}  // namespace gemmrepro
