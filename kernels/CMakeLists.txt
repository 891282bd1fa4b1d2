file(GLOB sources CONFIGURE_DEPENDS
  *.cpp base/*.cpp cpu/*.cpp cuda/codegen/*.cpp cuda/plan/*.cpp formula/*.cpp)
add_library(quench_kernels STATIC ${sources} cuda/generated_backend.cpp cuda/kernel.cpp)
target_include_directories(quench_kernels SYSTEM PUBLIC ${FFTW_INCLUDE_DIR})
target_link_libraries(quench_kernels
  PUBLIC quench_options OpenMP::OpenMP_CXX
  PRIVATE ${fftw3_LIBRARY} ${fftw3f_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# These let loops vectorise. None of them changes the value of finite arithmetic, except that
# multiplications and additions may fuse.
set_source_files_properties(cpu/simd_tile.cpp cpu/simd_fft.cpp cpu/rows.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math;-ffp-contract=fast")

# Kernels are compiled by NVRTC when the program runs, so nvcc is not used and no architecture is set.
if(QUENCH_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(QUENCH_CUDA AND CUDAToolkit_FOUND)
  message(STATUS "Quench: building the CPU and GPU back ends, with CUDA ${CUDAToolkit_VERSION}")
  set(QUENCH_HAS_CUDA ON PARENT_SCOPE)

  file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       cuda/device/*.cuh formula/point_math.hpp)
  list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE device_header_files)
  add_custom_command(
    OUTPUT device_headers.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=device_headers.cpp
            "-DHEADERS=${device_headers}" -P ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake
    DEPENDS ${device_header_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake
    VERBATIM)

  file(GLOB runtime CONFIGURE_DEPENDS cuda/runtime/*.cpp)
  target_sources(quench_kernels PRIVATE ${runtime} cuda/backend.cpp device_headers.cpp)
  # The target CUDA::nvrtc would link the driver, without which the program could then not start.
  target_link_libraries(quench_kernels PRIVATE CUDA::cudart_static CUDA::cufft ${CUDA_nvrtc_LIBRARY})
else()
  message(STATUS "Quench: building the CPU back end alone; the GPU one needs the CUDA toolkit, 12 or newer")
  target_sources(quench_kernels PRIVATE cuda/no_toolkit.cpp)
endif()
