#include "solvers/linear/connected_components.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace quench {
namespace {

// A parent never comes after its child, so a root is the first of its set.
template <class Parents>
Index root_of(Parents& parents, Index node) {
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

template <class Parents>
void unite(Parents& parents, Index a, Index b) {
  const auto [first, second] = std::minmax({root_of(parents, a), root_of(parents, b)});
  parents[second] = first;
}

}  // namespace

template <class Visit>
void ConnectedComponents::for_each_point(Visit visit) const {
  Index place = 0;
  for (Index z = 0; z < box_.count[2]; ++z) {
    for (Index y = 0; y < box_.count[1]; ++y) {
      for (Index x = 0; x < box_.count[0]; ++x) visit(Index3{x, y, z}, place++);
    }
  }
}

ConnectedComponents::ConnectedComponents(Domain& domain, AxisSet periodic, const Field& links)
    : domain_(domain),
      first_label_(domain.ranks().rank() * domain.split().block(Layout::kPrimary, 0).points()) {
  download(links);
  number_regions(domain.ranks().gather(find_seams(periodic, join_locally())));
}

double& ConnectedComponents::on_host(const Index3& point) const {
  return *reinterpret_cast<double*>(host_view_.at(point));
}

void ConnectedComponents::download(const Field& field) {
  domain_.backend()
      .prepare_copy(kRealDouble, {false, domain_.precision()})
      ->run({{.count = box_.count}, std::array{host_view_, field.view()}, {}});
  domain_.backend().synchronize();
}

void ConnectedComponents::upload(Field& field) {
  domain_.backend()
      .prepare_copy({false, domain_.precision()}, kRealDouble)
      ->run({{.count = box_.count}, std::array{field.view_for_writing(), host_view_}, {}});
  domain_.backend().synchronize();
}

// Unites the points of this rank's block. Gives each point's links, and replaces them in the host
// array by the label of the point's root.
std::vector<std::uint8_t> ConnectedComponents::join_locally() {
  const Index3 strides = View::dense(nullptr, kRealDouble, box_.count).stride;
  region_of_.assign(Block{.count = box_.count}.points(), kNone);
  std::vector<std::uint8_t> links(region_of_.size());
  for_each_point([&](const Index3& point, Index place) {
    if (on_host(point) < 0) return;
    links[place] = static_cast<std::uint8_t>(on_host(point));
    region_of_[place] = place;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (point[axis] > 0 && (links[place] & axis_bit(axis)))
        unite(region_of_, place, place - strides[axis]);
    }
  });
  for_each_point([&](const Index3& point, Index place) {
    if (region_of_[place] == kNone) return;
    region_of_[place] = root_of(region_of_, place);
    on_host(point) = static_cast<double>(first_label_ + region_of_[place]);
  });
  return links;
}

// The pairs of labels that are joined across this block's lower faces.
std::vector<double> ConnectedComponents::find_seams(AxisSet periodic,
                                                    const std::vector<std::uint8_t>& links) {
  HaloExchange halos(domain_, periodic, {false, Precision::kDouble});
  halos.fill(std::array{host_view_}, box_.count, 1);
  domain_.backend().synchronize();
  std::set<std::pair<double, double>> pairs;
  for_each_point([&](const Index3& point, Index place) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (point[axis] > 0 || !(links[place] & axis_bit(axis))) continue;
      Index3 below = point;
      below[axis] = -1;
      pairs.emplace(on_host(point), on_host(below));
    }
  });
  std::vector<double> seams;
  for (const auto& [here, below] : pairs) seams.insert(seams.end(), {here, below});
  return seams;
}

// Unites the labels across the seams of all ranks, and then replaces each point's root by the
// number of its region.
void ConnectedComponents::number_regions(const std::vector<double>& seams) {
  std::map<Index, Index> parents;  // of labels
  for (const double label : seams) parents[static_cast<Index>(label)] = static_cast<Index>(label);
  for (std::size_t i = 0; i < seams.size(); i += 2) {
    unite(parents, static_cast<Index>(seams[i]), static_cast<Index>(seams[i + 1]));
  }
  std::map<Index, Index> numbers;
  for (const auto& [label, parent] : parents) {
    if (label != parent) continue;
    numbers[label] = std::ssize(roots_);
    const Index place = label - first_label_;
    roots_.push_back(place >= 0 && place < std::ssize(region_of_) ? place : kNone);
  }
  shared_ = roots_.size();
  for (Index place = 0; place < std::ssize(region_of_); ++place) {
    const Index root = region_of_[place];
    if (root == kNone) continue;
    if (root != place) {
      region_of_[place] = region_of_[root];
    } else if (parents.contains(first_label_ + place)) {
      region_of_[place] = numbers.at(root_of(parents, first_label_ + place));
    } else {
      region_of_[place] = std::ssize(roots_);
      roots_.push_back(place);
    }
  }
}

std::vector<double> ConnectedComponents::sums(const Field& field) {
  download(field);
  std::vector<long double> exact(roots_.size());  // millions of terms may have to cancel
  for_each_point([&](const Index3& point, Index place) {
    if (region_of_[place] != kNone) exact[region_of_[place]] += on_host(point);
  });
  std::vector<double> result(exact.begin(), exact.end());
  std::ranges::copy(domain_.ranks().allreduce(std::span(result).first(shared_),
                                              std::vector(shared_, ReduceOp::kSum)),
                    result.begin());
  return result;
}

void ConnectedComponents::spread(std::span<const double> values, Field& field) {
  for_each_point([&](const Index3& point, Index place) {
    on_host(point) = region_of_[place] == kNone ? 0 : values[region_of_[place]];
  });
  upload(field);
}

void ConnectedComponents::mark(std::span<const double> values, Field& field) {
  for_each_point([&](const Index3& point, Index place) {
    const Index region = region_of_[place];
    on_host(point) = region != kNone && roots_[region] == place ? values[region] : 0;
  });
  upload(field);
}

}  // namespace quench
