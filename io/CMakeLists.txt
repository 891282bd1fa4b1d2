add_library(quench_io STATIC
  block_resampling.cpp
  checkpoints.cpp
  checksum.cpp
  diagnostics_table.cpp
  duration.cpp
  files.cpp
  json.cpp
  resampling.cpp
  restart_search.cpp
  run_directory.cpp
  setup.cpp
  summary.cpp
  table_reader.cpp
  vortex_table.cpp
  deck/array_parameters.cpp
  deck/boundary_entries.cpp
  deck/changes.cpp
  deck/deck.cpp
  deck/document.cpp
  deck/dotted_keys.cpp
  deck/entry.cpp
  deck/equations_reader.cpp
  deck/gpe_model.cpp
  deck/gpe_reader.cpp
  deck/grid_section.cpp
  deck/heat_reader.cpp
  deck/output_section.cpp
  deck/scope.cpp
  deck/stage_section.cpp
  deck/view_section.cpp
  hdf5/array_file.cpp
  hdf5/attributes.cpp
  hdf5/dimensions.cpp
  hdf5/encoding.cpp
  hdf5/field_file.cpp
  hdf5/field_layout.cpp
  hdf5/handle.cpp
  hdf5/input_dataset.cpp
  hdf5/lzf.cpp
  series/hdf5_writer.cpp
  series/index.cpp
  series/names.cpp
  series/series.cpp
  series/vtk_writer.cpp
  series/write_queue.cpp
  series/xml.cpp
  vtk/pieces.cpp)
target_compile_definitions(quench_io PUBLIC QUENCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(quench_io PUBLIC quench_solvers tomlplusplus::tomlplusplus HDF5::HDF5 Threads::Threads)

if(VTK_FOUND)
  message(STATUS "Quench: building VTK output, with VTK ${VTK_VERSION}")
  target_sources(quench_io PRIVATE vtk/image.cpp)
  target_link_libraries(quench_io PRIVATE VTK::CommonCore VTK::CommonDataModel VTK::CommonMisc VTK::IOXML)
else()
  message(STATUS "Quench: building without VTK output, which needs QUENCH_VTK and the VTK library, 9 or newer")
  target_sources(quench_io PRIVATE vtk/no_library.cpp)
endif()
# The tests link one in place of the other.
set_source_files_properties(vtk/image.cpp vtk/no_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
