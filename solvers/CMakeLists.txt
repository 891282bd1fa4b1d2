add_library(quench_solvers STATIC
  description.cpp
  field_transfer.cpp
  finite_check.cpp
  probes.cpp
  user_columns.cpp
  domain/communicator.cpp
  domain/decomposition.cpp
  domain/domain.cpp
  domain/grid.cpp
  domain/pass.cpp
  domain/tables.cpp
  domain/transposer.cpp
  gpe/diagnostics.cpp
  gpe/first_guess.cpp
  gpe/ground_state.cpp
  gpe/hamiltonian.cpp
  gpe/line_search.cpp
  gpe/problem.cpp
  gpe/solver.cpp
  gpe/split_step.cpp)
target_link_libraries(quench_solvers PUBLIC quench_kernels MPI::MPI_CXX)
