cmake_minimum_required(VERSION 3.22)
project(Quench VERSION 0.1.0 LANGUAGES C CXX)  # C for the sake of FindHDF5

option(QUENCH_CUDA "Build the GPU back end if the CUDA toolkit is found" ON)
option(QUENCH_VTK "Build VTK output if the VTK library is found" ON)
option(QUENCH_SANITIZE "Build with AddressSanitizer, UBSan and the fuzzers; needs Clang" OFF)
option(QUENCH_TESTS "Build the tests" OFF)
option(QUENCH_UNITY "Compile the files of each folder as one" ON)
option(QUENCH_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)  # the layers compile side by side

include(cmake/Dependencies.cmake)
if(QUENCH_MISSING_PACKAGES)
  list(JOIN QUENCH_MISSING_PACKAGES " " missing)
  list(JOIN QUENCH_MISSING_LIBRARIES "\n  " libraries)
  message(FATAL_ERROR "These libraries were not found:\n  ${libraries}\n"
                      "Load their modules, or on Debian and Ubuntu run:\n  apt-get install ${missing}")
endif()

add_library(quench_options INTERFACE)
target_include_directories(quench_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(quench_options INTERFACE -Wall -Wextra $<$<BOOL:${QUENCH_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # False alarms inside fmt 9.
  target_compile_options(quench_options INTERFACE -Wno-array-bounds -Wno-stringop-overflow)
endif()
target_link_libraries(quench_options INTERFACE fmt::fmt)
if(QUENCH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_definitions(quench_options INTERFACE QUENCH_SANITIZE _GLIBCXX_ASSERTIONS)
  target_compile_options(quench_options INTERFACE ${sanitizers} -O1 -gline-tables-only
    -fsanitize=fuzzer-no-link -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/fuzz/instrumented.txt)
  target_link_options(quench_options INTERFACE ${sanitizers})
endif()

# Each layer links only the one below it: app, io, solvers, kernels.
add_subdirectory(kernels)
add_subdirectory(solvers)
add_subdirectory(io)
add_subdirectory(app)
include(cmake/Unity.cmake)
foreach(layer kernels solvers io app)
  quench_compile_by_folder(quench_${layer})
endforeach()
include(cmake/Install.cmake)

if(QUENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
