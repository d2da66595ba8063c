// toml++, set up for a stranger's text. See toml_stand_ins.h too, before giving it any.
#pragma once

// Its parser asserts things that malformed text makes false, such as that a key follows "[", and
// then reports the error properly. So its assertions must do nothing. It honours TOML_ASSERT only
// without NDEBUG, under which it would tell the optimiser that they all hold.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")
