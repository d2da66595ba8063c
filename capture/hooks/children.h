#pragma once

namespace gemmrepro {

// At load, since a signal handler could not look them up.
void FindProcessFunctions();

}  // namespace gemmrepro
