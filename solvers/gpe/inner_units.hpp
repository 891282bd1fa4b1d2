// Gives a condensate in SI units a solver in which psi and the energies are about 1, as they are in
// natural units, so that single precision holds them. The units are powers of two, which change no
// digit. Lengths and times stay in metres and seconds.
#pragma once

#include <optional>
#include <string>

#include "solvers/gpe/problem.hpp"

namespace quench::gpe {

// Changes the models and the initial state of a problem that has been read to its end. Throws an
// InputError if single precision cannot hold it even so.
void change_to_inner_units(GpeProblem& problem);

// What is wrong, if single precision cannot work with a state of that norm, in the inner units. One
// that is about to be normalised need only have kept its digits.
std::optional<std::string> find_norm_out_of_range(double norm, const Grid& grid, const Units& units,
                                                  bool will_scale);

}  // namespace quench::gpe
