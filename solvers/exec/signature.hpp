// The arguments of a kernel. A signature finds them in the kernel's formulas, gives each a slot for
// the back end, and at each launch looks up their bindings and checks their types.
#pragma once

#include <string>
#include <vector>

#include "solvers/exec/bindings.hpp"
#include "solvers/exec/kernel_spec.hpp"
#include "solvers/mesh/mesh.hpp"

namespace quench {

class Signature {
 public:
  struct Array {
    ArrayArg arg;
    bool is_read = false;
    bool is_written = false;
  };

  // The values for one launch, by slot.
  struct Values {
    std::vector<View> arrays;
    std::vector<double> scalars;
  };

  explicit Signature(const Mesh& mesh) : mesh_(&mesh) {}

  // Lowering gives the back end's description of a kernel, with slots for names and indices for
  // coordinates. All the kernels that one signature has lowered share their slots.
  PointwiseSpec lower(const KernelSpec& spec);
  StencilSpec lower(const StencilKernelSpec& spec);
  SweepSpec lower(const SweepKernelSpec& spec);

  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }  // by slot
  [[nodiscard]] std::vector<ArrayType> types() const;
  [[nodiscard]] bool reads(const ArgName& name) const;

  // The field that `bindings` gives that argument. Throws if there is none.
  [[nodiscard]] Field& field(const Bindings& bindings, const ArgName& name) const;

  // Fills `values` for a launch on `part` of this rank's block in that layout. Throws a logic_error
  // if an argument is not bound, or is bound to an array of another type.
  void resolve(const Bindings& bindings, const Block& part, Layout layout, Values& values) const;

 private:
  int slot_of(ArrayArg arg, bool Array::* use);
  Rewriter lowering();
  [[nodiscard]] View view_of(const Array& array, const Bindings& bindings, const Block& part,
                             Layout layout) const;
  [[noreturn]] void fail(const ArgName& name, const char* fault) const;

  const Mesh* mesh_;
  std::string kernel_name_;
  const CoefficientCache* cache_ = nullptr;
  std::vector<Array> arrays_;
  std::vector<ArgName> scalars_;
};

}  // namespace quench
