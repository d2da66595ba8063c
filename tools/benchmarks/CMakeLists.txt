add_cublas_program(calls benchmarks calls.cc)
target_link_libraries(calls PRIVATE ${CMAKE_DL_LIBS})

add_cublas_program(first_gemm benchmarks first_gemm.cc)
add_cublas_program(sweeps benchmarks sweeps.cc)
target_link_libraries(sweeps PRIVATE replay)
add_executable(operands operands.cc)
target_link_libraries(operands PRIVATE proto)
set_target_properties(operands PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
