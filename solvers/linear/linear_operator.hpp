// What a Krylov solver knows of the system that it solves. Every method is collective.
#pragma once

#include "solvers/fields/field.hpp"

namespace quench {

class LinearOperator {
 public:
  virtual ~LinearOperator() = default;

  // Sets y = A x, and gives the inner product of x and y as a scalar on the device. One kernel
  // finds both, which saves a trip over memory.
  virtual View apply(Field& x, Field& y) = 0;
};

class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  // Sets z to an approximation of A^-1 r. Overwrites `work`, and may exchange its memory with z's.
  virtual void apply(Field& r, Field& z, Field& work) = 0;
};

}  // namespace quench
