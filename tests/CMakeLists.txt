# A program in BUILD/FOLDER that takes its CUDA libraries from the library path. It is linked
# against the simulated ones, which have the real sonames and symbol versions, so it runs on both.
function(add_cublas_program name folder)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE cuda_headers sim_cublas sim_cublaslt sim_cudart)
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} SKIP_BUILD_RPATH ON)
endfunction()

add_subdirectory(sim)
add_subdirectory(programs)
add_subdirectory(fuzz)
add_subdirectory(arm)

find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE replay cuda_headers GTest::gmock GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)
unite_by_folder(unit_tests)
target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem> <random>
  <fmt/core.h> <google/protobuf/message.h> <google/protobuf/repeated_field.h>
  <google/protobuf/extension_set.h>)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME unit_tests COMMAND unit_tests)

add_executable(replay_many tools/replay_many.cc)
target_link_libraries(replay_many PRIVATE replay)

# The tests build it against an installation. This is for the linter.
add_library(consumer OBJECT packages/consumer/consumer.c)
target_link_libraries(consumer PRIVATE capture)
