// Tracks which entry of the deck governs each face of the box, as [boundary] and then each stage's
// own table set them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "io/deck/entry.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io {

class BoundaryEntries {
 public:
  // The index of the surface of heat's solid, which follows the faces of the box.
  static constexpr int kSurface = kBoxFaces;

  // `words` are the kinds of face that a deck may name. The first is the default, and all but
  // "periodic" are walls. `example` shows a table of conditions, or is empty if there is none.
  explicit BoundaryEntries(std::vector<std::string> words, std::string example = "",
                           bool has_surface = false)
      : words_(std::move(words)), example_(std::move(example)), has_surface_(has_surface) {}

  // Applies a table, and returns the kind of each axis. The key `x` sets both faces of that axis,
  // and `x_min` sets one and takes precedence.
  Boundaries update(const Entry& table, int dimensions);
  [[nodiscard]] const Entry& of(int face) const { return faces_.at(face).value(); }
  // The named pieces of the surface. A later table replaces those that it names again.
  [[nodiscard]] const std::vector<Entry>& surfaces() const { return surfaces_; }
  // The axes for which no table has had a key.
  [[nodiscard]] AxisSet unnamed_axes() const { return unnamed_axes_; }
  void clear() {
    faces_ = {};
    surfaces_.clear();
    unnamed_axes_ = kAllAxes;
  }

 private:
  [[nodiscard]] Boundary kind_of(int face) const;
  // Sets the faces from `first` to `last`, if the table has that key.
  void take(const Entry& table, const std::string& key, int first, int last);
  void take_surfaces(const Entry& list);

  std::vector<std::string> words_;
  std::string example_;
  bool has_surface_;
  std::array<std::optional<Entry>, kSurface + 1> faces_;
  std::vector<Entry> surfaces_;
  AxisSet unnamed_axes_ = kAllAxes;
  std::array<int, kAxes + 1> last_set_{};  // the face of each axis that a message should blame
};

}  // namespace quench::io
