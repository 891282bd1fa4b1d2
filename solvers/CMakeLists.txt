file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(quench_solvers STATIC ${sources})
target_link_libraries(quench_solvers PUBLIC quench_kernels MPI::MPI_CXX PRIVATE Eigen3::Eigen ${CMAKE_DL_LIBS})
# Every rank solves the same dense problems and must get the same bits, whatever its processor.
target_compile_definitions(quench_solvers PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_NO_CPUID)
