# Emulated kernels are kept beside their precompiled prologue, until a header of theirs changes.
set(emulator_cache ${CMAKE_CURRENT_BINARY_DIR}/emulated)
set(emulator_flags -std=c++17 -O0 -fPIC -fvisibility=hidden)
file(GLOB emulated_headers CONFIGURE_DEPENDS ../kernels/cuda/device/*.cuh ../kernels/formula/point_math.hpp)
add_custom_command(
  OUTPUT ${emulator_cache}/prologue.hpp.gch
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${emulator_cache}
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/emulator/cuda_on_cpu.hpp ${emulator_cache}/prologue.hpp
  COMMAND ${CMAKE_CXX_COMPILER} ${emulator_flags} -w -I${PROJECT_SOURCE_DIR} ${emulator_cache}/prologue.hpp
  DEPENDS ${emulated_headers} emulator/cuda_on_cpu.hpp emulator/thread_context.hpp
  VERBATIM)

add_library(quench_test_support STATIC
  ${emulator_cache}/prologue.hpp.gch
  emulator/emulated_backend.cpp
  emulator/host_compiler.cpp
  emulator/scheduler.cpp
  fuzz/trials.cpp
  support/arrays.cpp
  support/batches.cpp
  support/decks.cpp
  support/devices.cpp
  support/main.cpp
  support/run.cpp)
target_compile_definitions(quench_test_support PRIVATE
  QUENCH_CXX="${CMAKE_CXX_COMPILER}" QUENCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  QUENCH_EMULATOR_FLAGS="$<JOIN:${emulator_flags}, >" QUENCH_EMULATOR_CACHE="${emulator_cache}")
# The fortified longjmp refuses to change stacks.
set_source_files_properties(emulator/scheduler.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
target_link_libraries(quench_test_support PUBLIC quench_app GTest::gmock ${CMAKE_DL_LIBS})

add_executable(unit_tests
  app/schedule_test.cpp
  app/selftest_test.cpp
  app/simulation_test.cpp
  fuzz/kept_inputs_test.cpp
  io/checksum_test.cpp
  io/deck_limits_test.cpp
  io/deck_test.cpp
  io/duration_test.cpp
  io/graded_arrays_test.cpp
  io/json_test.cpp
  io/series_test.cpp
  io/vtk_pieces_test.cpp
  kernels/bounds_test.cpp
  kernels/buffer_recycler_test.cpp
  kernels/calculus_test.cpp
  kernels/formula_test.cpp
  kernels/launch_order_test.cpp
  kernels/logic_test.cpp
  kernels/members_test.cpp
  kernels/operators_test.cpp
  kernels/pointwise_test.cpp
  kernels/stencil_test.cpp
  kernels/sweep_plan_test.cpp
  kernels/sweep_test.cpp
  kernels/wide_stencil_test.cpp
  solvers/arguments_test.cpp
  solvers/batch_test.cpp
  solvers/blocks_test.cpp
  solvers/equations_devices_test.cpp
  solvers/gpe_devices_test.cpp
  solvers/gpe_terms_test.cpp
  solvers/heat_blocking_test.cpp
  solvers/heat_devices_test.cpp
  solvers/inner_units_test.cpp
  solvers/linear_split_test.cpp
  solvers/tables_test.cpp
  solvers/time_resolution_test.cpp
  solvers/transport_test.cpp
  solvers/transposer_test.cpp
  solvers/tuning_test.cpp
  solvers/view_reducer_test.cpp)
if(QUENCH_HAS_CUDA)
  target_sources(unit_tests PRIVATE solvers/nvrtc_test.cpp)
endif()
target_link_libraries(unit_tests PRIVATE quench_test_support)
target_compile_options(unit_tests PRIVATE -O1)  # more takes longer to compile than it saves
quench_compile_by_folder(quench_test_support)
quench_compile_by_folder(unit_tests)

# NVRTC's tests with another NVRTC than the toolkit's, which `make test-fetched` fetches. The
# library that comes first on the command line gets the calls.
if(QUENCH_HAS_CUDA AND EXISTS "${QUENCH_OLDEST_NVRTC}")
  add_executable(oldest_nvrtc_tests solvers/nvrtc_test.cpp)
  target_compile_options(oldest_nvrtc_tests PRIVATE -O1)
  target_link_libraries(oldest_nvrtc_tests PRIVATE
    -Wl,--push-state,--no-as-needed ${QUENCH_OLDEST_NVRTC} -Wl,--pop-state quench_test_support)
  # NVRTC loads its builtins itself, and only this older kind of path reaches that far.
  target_link_options(oldest_nvrtc_tests PRIVATE -Wl,--disable-new-dtags)
endif()

# The program as a build without VTK makes it.
add_executable(quench_without_vtk ../app/main.cpp ../io/vtk/no_library.cpp ../io/vtk/no_readers.cpp)
target_link_libraries(quench_without_vtk PRIVATE quench_app)

foreach(stand_in failing_writes network_disk old_driver sudden_death)
  add_library(${stand_in} MODULE support/${stand_in}.cpp)
  target_compile_options(${stand_in} PRIVATE -Wall -Wextra)
endforeach()
set_target_properties(old_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY old_driver)

# Code that this build would otherwise never compile.
add_library(compiled_only OBJECT emulator/device_code.cpp fuzz/deck_fuzzer.cpp
  fuzz/formula_fuzzer.cpp ../kernels/cuda/no_toolkit.cpp)
target_compile_options(compiled_only PRIVATE -Wno-unknown-pragmas)
target_link_libraries(compiled_only PRIVATE quench_options)

# Tests start more ranks than there are cores, perhaps as root. The last five settings save time.
set(mpi_settings
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMP_NUM_THREADS=1
  OMPI_MCA_pml=ob1 OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_odls_base_sigkill_timeout=0
  HWLOC_PLUGINS_PATH=/nonexistent HWLOC_COMPONENTS=-linux:pci,-linux:io,-pci)

function(quench_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
    "${mpi_settings};QUENCH=$<TARGET_FILE:quench>;MPIEXEC=${MPIEXEC_EXECUTABLE}")
endfunction()

if(QUENCH_SANITIZE)
  add_subdirectory(fuzz)
endif()

set(pytest ${QUENCH_FOUND_PYTHON} -m pytest)
set(on_three_ranks ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:unit_tests>)
set(on_four_ranks ${MPIEXEC_EXECUTABLE} -n 4 $<TARGET_FILE:unit_tests>)

# Ranks that yield while they wait would lose their core to a busy neighbour at every message.
set(politely nice -n 19)

quench_test(units ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=-*/Gpu*:*/Emulated*:Emulator.*:Nvrtc.*:*Transp*:LongRuns.*")
quench_test(long_runs ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=LongRuns.*")
quench_test(units_on_three_ranks ${on_three_ranks} "--gtest_filter=*Transp*/Cpu:*HeatBlocking*/Cpu:*StageFusion*/Cpu:Blocks.*:Series.*")
quench_test(cuda_emulated ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=*/Emulated*:Emulator.*-*Devices.*:*Mixtures.*:*HeatBlocking*:*StageFusion*:*Transp*")
quench_test(cuda_emulated_solvers ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=*Devices.*/Emulated*:*Mixtures.*/Emulated*")
quench_test(cuda_emulated_on_four_ranks ${on_four_ranks} "--gtest_filter=*HeatBlocking*/Emulated*:*StageFusion*/Emulated*:*Transp*/Emulated*")
if(QUENCH_HAS_CUDA)
  quench_test(cuda_compiled ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=Nvrtc.*-*InRegisters")
  quench_test(cuda_spills ${politely} $<TARGET_FILE:unit_tests> "--gtest_filter=Nvrtc.*InRegisters")
  set_tests_properties(cuda_compiled cuda_spills PROPERTIES LABELS long)
endif()
# The program's tests come in two parts, so that both cores stay busy.
set(quick_tests tests/program -m "not gpu and not large and not long" --ignore tests/program/test_references.py)
quench_test(program ${pytest} ${quick_tests} "--ignore-glob=*/test_[a-g]*.py")
quench_test(program_a_to_g ${pytest} ${quick_tests} "--ignore-glob=*/test_[h-z]*.py")
quench_test(references ${pytest} tests/program/test_references.py -m "not gpu and not long")
quench_test(references_on_three_ranks ${pytest} tests/program/test_references.py -m "long and not gpu and not slow")
set_tests_properties(program program_a_to_g PROPERTIES COST 1000)  # the longest start first
foreach(folder postprocess manual)
  if(QUENCH_PACKAGE_PYTHON)
    quench_test(${folder} ${politely} ${pytest} tests/${folder} -m "not gpu")
  else()
    quench_test(${folder} ${CMAKE_COMMAND} -E echo "no Python has all that the package needs")
    set_tests_properties(${folder} PROPERTIES SKIP_REGULAR_EXPRESSION "no Python")
  endif()
endforeach()
quench_test(mishaps ${pytest} tests/program -m "long and not gpu" --ignore tests/program/test_references.py)
set_tests_properties(long_runs manual mishaps references_on_three_ranks cuda_emulated_solvers cuda_emulated_on_four_ranks
  PROPERTIES LABELS long)

quench_test(installing ${pytest} tests/installing)
quench_test(paraview ${pytest} tests/paraview)
if(TARGET oldest_nvrtc_tests)
  quench_test(cuda_oldest ${CMAKE_COMMAND} -E env EXPECTED_NVRTC=12.0 $<TARGET_FILE:oldest_nvrtc_tests> "--gtest_filter=-*InRegisters")
else()
  quench_test(cuda_oldest ${CMAKE_COMMAND} -E echo "no NVRTC 12.0, or no CUDA toolkit")
  set_tests_properties(cuda_oldest PROPERTIES SKIP_REGULAR_EXPRESSION "no NVRTC")
endif()
set_tests_properties(cuda_oldest installing paraview PROPERTIES LABELS fetches)

quench_test(gpu_units unit_tests "--gtest_filter=*/Gpu*-*Transp*")
quench_test(gpu_units_on_three_ranks ${on_three_ranks} "--gtest_filter=*Transp*/Gpu:*HeatBlocking*/Gpu:*StageFusion*/Gpu")
quench_test(gpu_program ${pytest} tests/program tests/manual/test_decks.py -m "gpu and not slow")
quench_test(gpu_large_grids ${pytest} tests/program -m large)
set(gpu_tests gpu_units gpu_units_on_three_ranks gpu_program gpu_large_grids)

find_program(COMPUTE_SANITIZER compute-sanitizer HINTS /usr/local/cuda/bin ENV CUDA_HOME PATH_SUFFIXES bin)
file(STRINGS sanitized_kernels.txt sanitized_kernels REGEX "^[^#]")
list(JOIN sanitized_kernels ":" sanitized_kernels)
foreach(tool memcheck racecheck synccheck)
  if(QUENCH_HAS_CUDA AND COMPUTE_SANITIZER)
    quench_test(gpu_${tool} ${COMPUTE_SANITIZER} --tool ${tool} --error-exitcode 1
      $<TARGET_FILE:unit_tests> --gtest_filter=${sanitized_kernels})
  else()
    quench_test(gpu_${tool} ${CMAKE_COMMAND} -E echo "no GPU: compute-sanitizer was not found")
  endif()
  set_tests_properties(gpu_${tool} PROPERTIES LABELS long)
  list(APPEND gpu_tests gpu_${tool})
endforeach()
set_tests_properties(${gpu_tests} PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: " RESOURCE_LOCK gpu)
