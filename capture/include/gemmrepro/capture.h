/* The C API of libgemmrepro. Link with -lgemmrepro before -lcublas, and every GEMM is captured
 * with no preload. All functions are thread-safe, and none throws. See docs/c-api.md. */
#ifndef GEMMREPRO_CAPTURE_H_
#define GEMMREPRO_CAPTURE_H_

/* NOLINTBEGIN: this is C. */
#include <stddef.h>

#define GEMMREPRO_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, such as "0.1.0". */
GEMMREPRO_API const char* gemmrepro_version(void);

/* Why this thread's last failing gemmrepro_ call failed. */
GEMMREPRO_API const char* gemmrepro_last_error(void);

/* Sets an option by its name on the `record` command line: ("out", "bundles"), ("sync", "1").
 * "out" must be set before the first cuBLAS call. Returns 0, or -1 with nothing changed. */
GEMMREPRO_API int gemmrepro_configure(const char* option, const char* value);

/* Labels this thread's calls until the matching pop. Nested labels are joined by '/', and the
 * last 63 bytes are kept. */
GEMMREPRO_API void gemmrepro_push_label(const char* label);
GEMMREPRO_API void gemmrepro_pop_label(void);

/* Names the part of a model that this thread's calls and launches belong to, until the next call
 * of this. Null or "" for none. */
GEMMREPRO_API void gemmrepro_set_module(const char* name);
/* Sets the step that the whole process is in. A negative one for none. */
GEMMREPRO_API void gemmrepro_set_step(long long step);

/* Writes a bundle of the process's last `calls` calls, of which exact repeats in a row count as
 * one, and puts as much of its path as fits into `path`, which may be null. Returns 0, or -1 if
 * there is no call yet, the same calls are saved already, or the bundle cannot be written. */
GEMMREPRO_API int gemmrepro_save(int calls, char* path, size_t path_size);

/* Waits up to two seconds for each GPU, and writes the bundle of a fault or NaN that no later
 * cuBLAS call has noticed, and those of selected calls that are still queued. The library does this
 * by itself as the process ends. Do not call it during a graph capture. Returns the number of GEMMs
 * seen so far, or -1. */
GEMMREPRO_API long long gemmrepro_check(void);

/* Called after each bundle is written, on the thread that wrote it. cuBLAS calls that it makes are
 * not captured. Null removes it. */
typedef void (*gemmrepro_callback)(const char* path, void* context);
GEMMREPRO_API void gemmrepro_set_callback(gemmrepro_callback callback, void* context);

/* For a cuBLAS that is linked statically. `lookup` gives the address of any cuBLAS function by its
 * symbol, or null. Returns a function to call in place of `symbol`, with the same signature, or
 * null if gemmrepro does not watch that symbol. */
typedef void* (*gemmrepro_lookup)(const char* symbol);
GEMMREPRO_API void* gemmrepro_intercept(const char* symbol, gemmrepro_lookup lookup);

#ifdef __cplusplus
}

namespace gemmrepro {

/* Labels this thread's calls while it lives. */
class Scope {
 public:
  explicit Scope(const char* label) { gemmrepro_push_label(label); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { gemmrepro_pop_label(); }
};

}  // namespace gemmrepro
#endif
/* NOLINTEND */

#endif /* GEMMREPRO_CAPTURE_H_ */
