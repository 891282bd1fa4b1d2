file(GLOB sources CONFIGURE_DEPENDS deck/*.cpp file/*.cpp hdf5/*.cpp resample/*.cpp run/*.cpp series/*.cpp)
add_library(quench_io STATIC ${sources} vtk/pieces.cpp)
target_compile_definitions(quench_io PUBLIC QUENCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(quench_io PUBLIC
  quench_solvers nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus HDF5::HDF5 Threads::Threads)
target_link_libraries(quench_io PRIVATE Iconv::Iconv)
target_include_directories(quench_io SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

if(VTK_FOUND)
  message(STATUS "Quench: building VTK output and STL and TIFF input, with VTK ${VTK_VERSION}")
  target_sources(quench_io PRIVATE vtk/image.cpp vtk/stl_reader.cpp vtk/tiff_reader.cpp)
  target_link_libraries(quench_io PRIVATE VTK::CommonCore VTK::CommonDataModel VTK::CommonMisc VTK::IOXML)
  target_link_libraries(quench_io PRIVATE VTK::CommonExecutionModel VTK::IOGeometry VTK::tiff)
else()
  message(STATUS "Quench: building without VTK output and STL and TIFF input, which need QUENCH_VTK and the VTK library, 9 or newer")
  target_sources(quench_io PRIVATE vtk/no_library.cpp vtk/no_readers.cpp)
endif()
# The tests link one in place of the other.
set_source_files_properties(vtk/image.cpp vtk/no_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(vtk/stl_reader.cpp vtk/tiff_reader.cpp vtk/no_readers.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
