# Small programs that reach cuBLAS in different ways, for the capture tests.
