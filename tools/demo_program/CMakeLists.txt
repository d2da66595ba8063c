add_cublas_program(dropped_tail demo dropped_tail.cc)
