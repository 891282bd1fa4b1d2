add_library(quench_io STATIC
  checkpoints.cpp
  checksum.cpp
  diagnostics_table.cpp
  duration.cpp
  files.cpp
  json.cpp
  resampling.cpp
  run_directory.cpp
  snapshot_index.cpp
  snapshot_series.cpp
  summary.cpp
  write_queue.cpp
  deck/array_parameters.cpp
  deck/boundary_entries.cpp
  deck/changes.cpp
  deck/deck.cpp
  deck/document.cpp
  deck/entry.cpp
  deck/gpe_reader.cpp
  deck/grid_section.cpp
  deck/heat_reader.cpp
  deck/output_section.cpp
  deck/scope.cpp
  deck/stage_section.cpp
  hdf5/array_file.cpp
  hdf5/attributes.cpp
  hdf5/field_file.cpp
  hdf5/field_layout.cpp
  hdf5/handle.cpp)
target_compile_definitions(quench_io PUBLIC QUENCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(quench_io PUBLIC quench_solvers tomlplusplus::tomlplusplus HDF5::HDF5 Threads::Threads)
