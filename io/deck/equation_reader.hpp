// The interface of a reader for one equation's section: [gpe], [heat] or [equations]. deck.cpp
// chooses the reader, and reads the sections that all decks share.
#pragma once

#include <functional>
#include <memory>

#include "io/deck/boundary_entries.hpp"
#include "io/deck/sections.hpp"

namespace quench::io {

// The HDF5 file that initial.file names, which has an array for each field.
class InitialFile {
 public:
  InitialFile(const Entry& entry, const std::filesystem::path& path, const Stage& first)
      : file_{path, "", entry.origin(), first.grid, periodic_axes(first.boundaries)} {}

  [[nodiscard]] std::optional<ArrayForm> find(const std::string& field) const {
    return find_array(stored(field));
  }
  ArrayFile open(const std::string& field, Extension extension, const std::string& mask = "") {
    return open_array_file(opened_.emplace_back(stored(field, mask)), extension);
  }
  [[nodiscard]] const std::vector<StoredArray>& opened() const { return opened_; }

 private:
  [[nodiscard]] StoredArray stored(const std::string& field, const std::string& mask = "") const {
    StoredArray array = file_;
    array.dataset = field;
    array.mask = mask;
    return array;
  }

  StoredArray file_;
  std::vector<StoredArray> opened_;
};

// Reads the parts of a deck that are particular to one equation into that equation's Problem.
class EquationReader {
 public:
  virtual ~EquationReader() = default;

  // Called first, because the number of fields may be a formula of parameters that themselves name
  // fields. `scope_with` returns the scope of the parameters, given every field that might exist.
  virtual void count_fields(const std::function<Scope(Names)>& /*scope_with*/) {}
  // The fields, as formulas see them in the stage that is read next.
  [[nodiscard]] virtual Names fields() const = 0;
  [[nodiscard]] virtual Conventions conventions() const { return {}; }
  [[nodiscard]] virtual OutputDefaults output_defaults() const = 0;
  [[nodiscard]] virtual StageRules stage_rules() const = 0;

  // The problem being filled in. Its dimensions and precision are set before any stage is read.
  [[nodiscard]] virtual std::shared_ptr<Problem> problem() const = 0;

  // The entries that govern the faces. The caller applies [boundary] to them, and then each
  // stage's own table before read_stage.
  virtual BoundaryEntries& boundary_entries() = 0;

  // Called for each stage once it has been appended to the problem, with the parameters that hold
  // in it.
  virtual void read_stage(const Entry& stage, const Scope& scope) = 0;

  // Called after the stages, with the parameters that hold before the first. `file` is set if the
  // deck has initial.file and the run needs it.
  virtual void read_initial(const Entry& initial, const Scope& scope,
                            std::optional<InitialFile>& file) = 0;

  // Called last. Returns true if the deck must be read again, because a field has proved to be
  // complex. The reader has then discarded its stages.
  virtual bool start_over() { return false; }
};

std::unique_ptr<EquationReader> make_equations_reader(const Entry& section);
std::unique_ptr<EquationReader> make_gpe_reader(const Entry& section);
std::unique_ptr<EquationReader> make_heat_reader(const Entry& section);

}  // namespace quench::io
