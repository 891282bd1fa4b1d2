add_library(quench_app STATIC
  check_command.cpp
  command_line.cpp
  driver.cpp
  hardware.cpp
  info_command.cpp
  job_watch.cpp
  log.cpp
  plan.cpp
  preflight.cpp
  progress.cpp
  recorder.cpp
  restore.cpp
  resumption.cpp
  run_command.cpp
  run_files.cpp
  schedule.cpp
  series_recorder.cpp
  signals.cpp
  tuning_file.cpp
  units.cpp
  bench/bench_command.cpp
  bench/cases.cpp
  bench/ceilings.cpp
  bench/cufft_step.cpp
  bench/energy.cpp
  bench/fftw_step.cpp
  bench/gray_scott.cpp
  bench/heat_loop.cpp
  bench/output_cost.cpp
  bench/scaling.cpp
  bench/step_report.cpp
  bench/timing.cpp
  bench/tuner.cpp)
target_compile_definitions(quench_app PRIVATE
  QUENCH_BUILD="$<CONFIG>, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# The benchmark's own kernel is compiled when it runs, like all the others.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bench/gray_scott.cuh)
file(READ bench/gray_scott.cuh kernel_text)
file(CONFIGURE OUTPUT gray_scott_text.inc CONTENT "R\"cuda(@kernel_text@)cuda\"" @ONLY)
target_include_directories(quench_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

target_link_libraries(quench_app
  PUBLIC quench_io
  PRIVATE CLI11::CLI11 ${fftw3_omp_LIBRARY} ${fftw3_LIBRARY} ${CMAKE_DL_LIBS})

add_executable(quench main.cpp)
target_link_libraries(quench PRIVATE quench_app)
set_target_properties(quench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
