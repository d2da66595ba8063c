# The simulated CUDA stack. README.md says what it does.

function(sim_configure target)
  target_link_libraries(${target} PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default INTERPROCEDURAL_OPTIMIZATION OFF)
  # Callers pass invalid enumeration values on purpose, and the libraries are loaded into programs
  # that carry no sanitizer runtime.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

# Builds BUILD/FOLDER/libNAME.so.MAJOR, which exports the symbols that match EXPORTS. As with the
# real libraries, their version is the soname, except that the driver's have none.
function(sim_library target folder name major exports)
  add_library(${target} SHARED ${ARGN})
  sim_configure(${target})
  set(version lib${name}.so.${major})
  if(name STREQUAL "cuda")
    set(version "")
  endif()
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "${version} { global: ${exports}; local: *; };\n")
  # Symbols are bound on loading. A kernel runs on its caller's stack here, and to bind one at its
  # first use would take room there for all of the CPU's registers.
  target_link_options(${target} PRIVATE
    -fno-sanitize=all "LINKER:-z,now"
    "LINKER:--version-script=${script},-Bsymbolic,--enable-new-dtags,--build-id,-z,defs,-z,nodelete")
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${major}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder}
    LINK_DEPENDS ${script}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN")
endfunction()

sim_library(sim_cuda sim cuda 1 "cu*; sim*"
  driver/context.cc driver/copy.cc driver/held_memory.cc driver/kernels.cc driver/memory.cc
  driver/stream.cc)
sim_library(sim_cudart sim cudart 13 "cuda*" runtime/runtime.cc)
target_link_libraries(sim_cudart PRIVATE sim_cuda)

add_library(sim_clock MODULE clock.cc)
sim_configure(sim_clock)
target_link_options(sim_clock PRIVATE -fno-sanitize=all)
set_target_properties(sim_clock PROPERTIES
  OUTPUT_NAME simclock LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)

add_library(sim_lt_objects OBJECT
  lt/algorithms.cc lt/bugs.cc lt/descriptors.cc lt/groups.cc lt/kernel.cc lt/log.cc lt/matmul.cc
  lt/multiply.cc lt/rules.cc lt/scales.cc)
add_library(sim_lt_newer OBJECT lt/newer.cc)
add_library(sim_lt_emulation OBJECT lt/emulation.cc)
add_library(sim_blas_objects OBJECT blas/entry_points.cc blas/gemm.cc blas/handle.cc blas/legacy.cc)
add_library(sim_blas_emulation OBJECT blas/emulation.cc)
foreach(target sim_lt_objects sim_lt_newer sim_lt_emulation sim_blas_objects sim_blas_emulation)
  sim_configure(${target})
endforeach()
unite_by_folder(sim_lt_objects sim_blas_objects)
set_source_files_properties(lt/kernel.cc lt/multiply.cc PROPERTIES COMPILE_OPTIONS -O2)

# One release of libcublas and libcublasLt: targets sim_cublasSUFFIX and sim_cublasltSUFFIX.
function(sim_release suffix major version)
  add_library(sim_version${suffix} OBJECT version.cc)
  sim_configure(sim_version${suffix})
  target_compile_definitions(sim_version${suffix} PRIVATE SIM_VERSION=${version})
  set(lt sim_cublaslt${suffix})
  set(blas sim_cublas${suffix})
  sim_library(${lt} sim${suffix} cublasLt ${major} "cublasLt*" $<TARGET_OBJECTS:sim_lt_objects>)
  sim_library(${blas} sim${suffix} cublas ${major} "cublas*" $<TARGET_OBJECTS:sim_blas_objects>)
  target_link_libraries(${lt} PRIVATE sim_version${suffix} sim_cuda)
  target_link_libraries(${blas} PRIVATE sim_version${suffix} ${lt} sim_cuda)
  if(major GREATER_EQUAL 13)
    target_link_libraries(${lt} PRIVATE sim_lt_emulation)
    target_link_libraries(${blas} PRIVATE sim_blas_emulation)
  endif()
  if(version EQUAL 131100)
    target_link_libraries(${lt} PRIVATE sim_lt_newer)
  endif()
  if(suffix)
    set_property(TARGET ${lt} ${blas} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../sim")
  endif()
endfunction()

sim_release("" 13 130100)
sim_release(12 12 120405)
sim_release(13.11 13 131100)
sim_release(14 14 140000)

add_library(sim_cublas_static STATIC)
target_link_libraries(sim_cublas_static PRIVATE sim_cuda)
foreach(objects sim_blas_objects sim_blas_emulation sim_lt_objects sim_lt_emulation sim_version)
  target_sources(sim_cublas_static PRIVATE $<TARGET_OBJECTS:${objects}>)
endforeach()
set_target_properties(sim_cublas_static PROPERTIES
  OUTPUT_NAME cublas_static ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
