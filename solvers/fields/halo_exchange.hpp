// Fills the halos of arrays on Cartesian blocks with the neighbours' points, corners included.
// Halos beyond a face that is not periodic are left alone.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "solvers/fields/domain.hpp"

namespace quench {

class HaloExchange {
 public:
  // If `type` is complex, real arrays of the same precision may be among those that it fills.
  HaloExchange(Domain& domain, AxisSet periodic, const ArrayType& type);

  // A number that no other exchange has, by which a field remembers who filled its halos.
  [[nodiscard]] Index id() const { return id_; }

  // Collective. The arrays are on a box of `count` points, which may be a coarser grid's.
  // Between start() and finish() other work may read them, apart from the halos towards other
  // ranks.
  void start(std::span<const View> arrays, const Index3& count, int depth);
  // Starts the exchange with other ranks. The caller has already filled the local ghosts, out to
  // `box`.
  void start_exchange(std::span<const View> arrays, const Block& box, int depth);
  void finish();
  void fill(std::span<const View> arrays, const Index3& count, int depth) {
    start(arrays, count, depth);
    finish();
  }

  // Whether another rank lies beyond the lower (0) or upper (1) face.
  [[nodiscard]] bool faces_rank(int axis, int side) const;

 private:
  struct Neighbour {
    formula::Offset direction;
    int rank;
    // Where each side's message lands in the other's buffers, in points for each layer and array.
    Index recv_buffer = 0;
    Index their_recv_buffer = 0;
  };
  struct Unpack {
    View halo;
    View message;
    Index3 count;
  };

  void place_recv_buffers();
  void reserve(Index layers);
  void post();
  void copy(const View& to, const View& from, const Index3& count);
  Block wrap_locally(std::span<const View> arrays, const Index3& count, int depth);

  Domain& domain_;
  Index id_;
  ArrayType type_;
  AxisSet wrapped_ = 0;  // the periodic axes along which this rank is its own neighbour
  std::vector<Neighbour> neighbours_;
  std::map<Index, std::unique_ptr<Operation>> copies_;  // by the bytes of an element
  std::unique_ptr<Event> packed_;

  // Every rank has the same set of receive buffers, one for each direction, whatever its block.
  Index recv_points_ = 0;  // the size of a set, for one layer of one array
  Index layers_ = 0;       // the layers that a set has room for: the depth times the arrays
  // Direct peers write into two sets of buffers alternately. A neighbour's signal for one
  // exchange then also says that it has emptied the set that the next one uses.
  std::unique_ptr<PeerBuffer> direct_;
  std::optional<Handshake> written_;
  Index buffer_parity_ = 0;
  Buffer mpi_staging_;  // a set of receive buffers, then a set of send buffers

  std::vector<Message> outgoing_;  // not yet posted
  std::vector<Message> incoming_;
  std::vector<Unpack> unpacks_;
  Transfers transfers_;
};

}  // namespace quench
