// Moves the arrays of a mesh between ranks, and between the device and the host. It holds no
// fields, and is all that the writers of files need.
#pragma once

#include <map>
#include <span>
#include <stdexcept>

#include "solvers/comm/transport.hpp"
#include "solvers/fields/transposer.hpp"
#include "solvers/mesh/mesh.hpp"

namespace quench {

class Exchanger {
 public:
  // Collective. `ranks` must be as many as the mesh's split uses.
  Exchanger(Backend& backend, const Communicator& ranks, const Mesh& mesh,
            const TransportOptions& options = {})
      : mesh_(mesh), transport_(backend, ranks, options) {
    if (mesh.split().ranks() != ranks.size()) throw std::logic_error("a mesh has no idle ranks");
    if (mesh.members() > 1 && ranks.size() > 1) throw std::logic_error("a batch takes one rank");
  }
  // An exchanger on routes that are already open.
  Exchanger(Mesh mesh, Transport transport)
      : mesh_(std::move(mesh)), transport_(std::move(transport)) {}
  Exchanger(const Exchanger&) = delete;
  Exchanger& operator=(const Exchanger&) = delete;

  [[nodiscard]] const Mesh& mesh() const { return mesh_; }
  [[nodiscard]] const Transport& transport() const { return transport_; }
  [[nodiscard]] Backend& backend() const { return transport_.backend(); }
  [[nodiscard]] const Communicator& ranks() const { return transport_.ranks(); }

  // The transposer of real or of complex fields, which is made on first use.
  Transposer& transposer(bool complex) {
    return transposers_
        .try_emplace(complex, transport_, mesh_.split(), ArrayType{complex, mesh_.precision()})
        .first->second;
  }

  // Host memory for one chunk of a field on its way to or from a file. A chunk has at least one
  // point of each member.
  std::span<std::byte> staging() {
    const Index bytes =
        std::clamp(transport_.chunk_bytes(), mesh_.members() * ArrayType{}.element_bytes(),
                   mesh_.members() * mesh_.split().bytes(ArrayType{}));
    if (!staging_) staging_ = backend().allocate_host(bytes);
    return {staging_.get(), static_cast<std::size_t>(bytes)};
  }

 private:
  Mesh mesh_;
  Transport transport_;
  std::map<bool, Transposer> transposers_;
  Buffer staging_;
};

}  // namespace quench
