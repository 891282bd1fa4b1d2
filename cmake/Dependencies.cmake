# Finds every library, and lists the Debian and Ubuntu packages of those that are missing in
# QUENCH_MISSING_PACKAGES, or QUENCH_WANTED_PACKAGES if the build can do without. The build
# and `make`'s installer both ask this one file. QUENCH_MISSING_LIBRARIES has a line for each
# missing library, with its name and its packages.
set(QUENCH_MISSING_PACKAGES)
set(QUENCH_MISSING_LIBRARIES)

macro(quench_need found library)
  if(NOT ${found})
    list(APPEND QUENCH_MISSING_PACKAGES ${ARGN})
    string(JOIN " " packages ${ARGN})
    list(APPEND QUENCH_MISSING_LIBRARIES "${library} (${packages})")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(OpenMP QUIET COMPONENTS CXX)
quench_need(OpenMP_CXX_FOUND OpenMP libomp-dev)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
quench_need(MPI_CXX_FOUND MPI libopenmpi-dev)
quench_need(MPIEXEC_EXECUTABLE mpiexec openmpi-bin)

# A serial HDF5 often stands beside the parallel one.
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 QUIET COMPONENTS C)
if(HDF5_PROVIDES_PARALLEL)  # HDF5 2's name for it, which CMake 3 does not know
  set(HDF5_IS_PARALLEL ON)
endif()
quench_need(HDF5_IS_PARALLEL "parallel HDF5" libhdf5-openmpi-dev)

find_path(FFTW_INCLUDE_DIR fftw3.h HINTS ENV FFTW_ROOT ENV FFTW_DIR PATH_SUFFIXES include)
quench_need(FFTW_INCLUDE_DIR "FFTW 3" libfftw3-dev)
foreach(library fftw3 fftw3f fftw3_omp)
  find_library(${library}_LIBRARY ${library} HINTS ENV FFTW_ROOT ENV FFTW_DIR PATH_SUFFIXES lib)
  quench_need(${library}_LIBRARY "FFTW 3" libfftw3-dev)
endforeach()

find_package(fmt 9 QUIET)
quench_need(fmt_FOUND "fmt 9" libfmt-dev)
find_package(CLI11 2 QUIET)
quench_need(CLI11_FOUND "CLI11 2" libcli11-dev)
find_package(tomlplusplus 3.3 QUIET)
quench_need(tomlplusplus_FOUND "toml++ 3.3" libtomlplusplus-dev)
find_package(nlohmann_json 3.11 QUIET)
quench_need(nlohmann_json_FOUND "nlohmann-json 3.11" nlohmann-json3-dev)
find_package(Eigen3 QUIET NO_MODULE)
quench_need(Eigen3_FOUND Eigen libeigen3-dev)
# Boost.Tokenizer, which has only headers, splits CSV files, and iconv decodes them.
find_path(BOOST_INCLUDE_DIR boost/tokenizer.hpp HINTS ENV BOOST_ROOT PATH_SUFFIXES include)
quench_need(BOOST_INCLUDE_DIR "Boost's headers" libboost-dev)
find_package(Iconv QUIET)
quench_need(Iconv_FOUND iconv libc6-dev)

# After HDF5, because VTK looks for a serial one.
set(QUENCH_WANTED_PACKAGES)
if(QUENCH_VTK OR NOT DEFINED QUENCH_VTK)
  find_package(VTK 9 QUIET COMPONENTS CommonCore CommonDataModel CommonMisc IOXML
    CommonExecutionModel IOGeometry tiff)
  if(NOT VTK_FOUND)
    list(APPEND QUENCH_WANTED_PACKAGES libvtk9-dev)
  endif()
endif()

if(QUENCH_TESTS)
  find_package(GTest QUIET)
  if(TARGET GTest::gmock)
    set(has_gmock ON)
  endif()
  quench_need(has_gmock GoogleTest libgtest-dev libgmock-dev)
endif()

# The first Python on the path may not be the one that the distribution's packages serve.
function(quench_find_python result modules)
  find_program(path_python python3 NO_CACHE)
  foreach(python ${QUENCH_PYTHON} ${path_python} /usr/bin/python3)
    execute_process(COMMAND ${python} -c "import ${modules}"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      set(${result} ${python} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

set(report_modules "h5py, matplotlib, tomllib, tqdm, xarray")
set(report_packages python3-h5py python3-matplotlib python3-tqdm python3-xarray)
if(QUENCH_REPORT)  # which `make run` ends with
  quench_find_python(QUENCH_FOUND_PYTHON ${report_modules})
  quench_need(QUENCH_FOUND_PYTHON "Python's libraries" ${report_packages})
elseif(QUENCH_TESTS)
  # A compute node may lack what the Python package needs, and can still test the program.
  quench_find_python(QUENCH_PACKAGE_PYTHON "${report_modules}, pytest, scipy, tomli_w, vtkmodules")
  set(QUENCH_FOUND_PYTHON ${QUENCH_PACKAGE_PYTHON})
  if(NOT QUENCH_PACKAGE_PYTHON)
    list(APPEND QUENCH_WANTED_PACKAGES ${report_packages} python3-pytest python3-scipy
      python3-tomli-w python3-vtk9)
    quench_find_python(QUENCH_FOUND_PYTHON "h5py, pytest")
  endif()
  quench_need(QUENCH_FOUND_PYTHON "Python's libraries" python3-h5py python3-pytest)
endif()

list(REMOVE_DUPLICATES QUENCH_MISSING_PACKAGES)
list(REMOVE_DUPLICATES QUENCH_MISSING_LIBRARIES)
