// Moves an array from one layout to the other. What a rank keeps, and what is for its direct peers,
// is written straight to its place. The rest goes through MPI, to one rank after another and in
// chunks, so that the device packs and unpacks some chunks while others travel.
#pragma once

#include <functional>

#include "solvers/comm/transport.hpp"
#include "solvers/mesh/decomposition.hpp"

namespace quench {

class Transposer {
 public:
  // Writes the array's values on a part of this rank's block. A part never cuts the whole axis.
  using Source = std::function<void(const Block& part, const View& to)>;

  Transposer(const Transport& transport, const Decomposition& split, const ArrayType& type);

  [[nodiscard]] Source copy_of(const View& array, Layout layout) const;

  // Collective. No device on the node may have work left on `to`; afterwards none has any on what
  // the source reads.
  void run(const Source& source, Layout from, const PeerBuffer& to);

 private:
  static constexpr int kSlots = 4;

  // A chunk goes to one rank while one comes from another. Either may be empty.
  struct Round {
    int receiver;
    Block sent;
    int sender;
    Block received;
  };
  struct Slot {
    Buffer send_buffer;
    Buffer recv_buffer;
    std::unique_ptr<Event> packed;
    Transfers transfers;
  };

  [[nodiscard]] Block peer_block(Layout from, int sender, int receiver) const;
  [[nodiscard]] std::vector<Round> plan_rounds(Layout from) const;
  [[nodiscard]] View place_of(const Block& part, std::byte* memory, Layout layout, int rank) const;
  void post(const Round& round, Slot& slot);
  void write_directly(const Source& source, Layout from, const PeerBuffer& to) const;

  const Transport& transport_;
  Decomposition split_;
  ArrayType type_;
  int rank_;
  std::unique_ptr<Operation> copy_;
  std::array<std::vector<Round>, 2> rounds_;  // by the layout that they leave
  std::array<Slot, kSlots> slots_;
};

}  // namespace quench
