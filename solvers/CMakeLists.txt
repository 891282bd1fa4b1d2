file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(quench_solvers STATIC ${sources})
target_link_libraries(quench_solvers PUBLIC quench_kernels MPI::MPI_CXX)
