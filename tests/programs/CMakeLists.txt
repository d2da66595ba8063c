# Small programs that reach cuBLAS in different ways, for the capture tests.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(CMAKE_SKIP_BUILD_RPATH ON)
add_compile_options(-O1)
link_libraries(cuda_headers ${CMAKE_DL_LIBS} Threads::Threads)

add_library(gemms OBJECT gemms.cc)

foreach(name linked soak threads processes uncaptured refusals job api)
  add_cublas_program(${name} tests/programs ${name}.cc $<TARGET_OBJECTS:gemms>)
endforeach()
set_target_properties(api linked PROPERTIES ENABLE_EXPORTS ON)
# The library comes before cuBLAS, as its header asks.
get_target_property(libraries api LINK_LIBRARIES)
set_target_properties(api PROPERTIES LINK_LIBRARIES "capture;${libraries}")

add_cublas_program(no_plt tests/programs linked.cc gemms.cc)
target_compile_options(no_plt PRIVATE -fno-plt)

if(NOT GEMMREPRO_SANITIZE)
  add_cublas_program(threads_tsan tests/programs threads.cc $<TARGET_OBJECTS:gemms>)
  target_compile_options(threads_tsan PRIVATE -fsanitize=thread)
  target_link_options(threads_tsan PRIVATE -fsanitize=thread)
endif()

add_executable(loader loader.cc)
add_library(interposer MODULE interposer.cc)
foreach(major 12 13 14 unversioned)
  add_library(plugin_${major} MODULE $<TARGET_OBJECTS:gemms>)
  target_link_libraries(plugin_${major} PRIVATE sim_cudart)
endforeach()
target_link_libraries(plugin_12 PRIVATE sim_cublas12 sim_cublaslt12)
target_link_libraries(plugin_13 PRIVATE sim_cublas sim_cublaslt)
target_link_libraries(plugin_14 PRIVATE sim_cublas14 sim_cublaslt14)

add_library(old_cublas_static STATIC old_cublas.cc)
add_executable(static_old create_only.cc)
target_link_libraries(static_old PRIVATE capture_wrap old_cublas_static)

add_executable(static_plain linked.cc)
add_executable(static_wrapped linked.cc)
add_executable(static_intercepted intercepted.cc)
target_link_libraries(static_wrapped PRIVATE capture_wrap)
target_link_libraries(static_intercepted PRIVATE capture)
foreach(name static_plain static_wrapped static_intercepted)
  target_link_libraries(${name} PRIVATE gemms sim_cublas_static sim_cudart)
endforeach()
