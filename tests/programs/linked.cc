// Makes two calls with m = 5, or with the m of its argument.
#include <cstdlib>

#include "tests/programs/gemms.h"

int main(int argc, char** argv) { MakeBothCalls(argc > 1 ? std::atoi(argv[1]) : 5); }
