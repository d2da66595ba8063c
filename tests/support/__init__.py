"""A cuBLAS client for tests, which runs on the simulated stack and on a real GPU alike."""
