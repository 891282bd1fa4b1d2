#include "app/bench/cases.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

using Overrides = std::vector<std::string>;

// grid_of adds each deck's grid, and sets the parameters r2 = x^2 + y^2 + z^2 and inverse_h2.

// An off-centre cloud sloshing in a harmonic trap. The stage is longer than any measurement, and
// its step too short to resonate.
constexpr const char* kGpeDeck = R"toml(
[parameters]
r2 = 0
inverse_h2 = 0
step = "min(1e-4, 100 / inverse_h2)"
g = 500

[gpe]
potential = "r2/2"
g = "g"

[initial]
psi = "exp(-r2/8 + x/4)"

[[stage]]
duration = "1e9 * step"
dt = "step"
)toml";

// A rough field in a unit box. x has fixed temperatures, and the other faces are insulated.
constexpr const char* kHeatDeck = R"toml(
[parameters]
r2 = 0
inverse_h2 = 0
ball = "r2 < 0.3^2"
most_diffusivity = 1
limits = 0.9
step = "limits / (2 * most_diffusivity * inverse_h2)"

[heat]
conductivity = 1

[boundary]
x_min = { temperature = 100 }
x_max = { temperature = 20 }

[initial]
T = "20 + 80 * uniform()"

[[stage]]
method = "euler"
duration = "1e9 * step"
dt = "step"
)toml";

// A day of a heated copper block in foam, whose diffusivities differ by a factor of 130 and whose
// conductivities differ by one of 10^4.
constexpr const char* kCopperDeck = R"toml(
[parameters]
r2 = 0
along_x = 1
along_y = 1
along_z = 1
copper = "along_x and along_y and along_z"

[heat]
conductivity = "if(copper, 400, 0.035)"
capacity = "if(copper, 3.45e6, 4e4)"
source = "copper*1e5"

[initial]
T = 20

[[stage]]
duration = 86400
)toml";

// A rough start, in a box that is as many cells wide as it has points. gray_scott.cpp has the same
// four constants.
constexpr const char* kGrayScottDeck = R"toml(
[parameters]
r2 = 0

[equations]
u = "0.16*laplacian(u) - u*v^2 + 0.04*(1 - u)"
v = "0.08*laplacian(v) + u*v^2 - (0.04 + 0.06)*v"

[initial]
u = "0.5 + 0.1*uniform()"
v = "0.25 + 0.1*uniform()"

[[stage]]
duration = 1e8
dt = 0.1
)toml";

constexpr const char* kCahnHilliardDeck = R"toml(
[parameters]
r2 = 0

[equations]
c = "laplacian(c^3 - c - laplacian(c))"

[initial]
c = "0.1*noise()"

[[stage]]
duration = 1e6
dt = 1e-3
)toml";

constexpr char kEachAxis = '@';

struct Family {
  const char* deck;
  const char* extent;  // the interval of each axis; null for cells of unit size
  std::map<std::string, Overrides> variants;  // kEachAxis in an override stands for each axis
  Overrides always{};
  bool is_timed_whole = false;
};

std::map<std::string, Family> make_families() {
  const Overrides snapshots{"stage.1.duration=10000 * step", "output.snapshot_every=2000 * step",
                            "output.states=false"};
  Overrides vtk = snapshots;
  vtk.emplace_back("output.format=vtk");
  const Overrides views{"stage.1.duration=500 * step",
                        "output={fields=[], states=false, diagnostics_every=1e9}",
                        "output.views.slice={y=0, every='20 * step'}",
                        "output.views.column={sum='y', every='20 * step'}"};
  const std::map<std::string, Overrides> of_equations{{"order2", {"stage.1.order=2"}},
                                                      {"order6", {"stage.1.order=6"}},
                                                      {"insulated", {"boundary.@=insulated"}},
                                                      {"spectral", {"stage.1.method=spectral"}}};
  std::map<std::string, Family> all{
      {"grayscott", {kGrayScottDeck, nullptr, of_equations}},
      {"cahnhilliard", {kCahnHilliardDeck, nullptr, of_equations}},
      {"copper",
       {kCopperDeck,
        "[0,0.05]",
        {{"implicit", {"stage.1.method=implicit"}}, {"rkl2", {"stage.1.method=rkl2"}}},
        {"parameters.along_@=@ < 0.005", "boundary.@_max={convection=8, ambient=20}"},
        true}},
      {"gpe",
       {kGpeDeck,
        "[-10,10]",
        {{"moving", {"gpe.potential=r2/2 - x*sin(t)/2 + sin(t)^2/8"}},
         {"rotating", {"gpe.rotation=0.5"}},
         {"lhy", {"gpe.extra_energy=2/5 * 1000 * density^2.5"}},
         {"loss", {"gpe.loss=100 * density^2"}},
         {"two",
          {"gpe.components=2", "gpe.g=[[500,400],[400,450]]",
           "initial={psi1='exp(-r2/8 + x/4)', psi2='exp(-r2/8 - x/4)'}"}},
         {"rabi", {"gpe.coupling=[[0.5,1],[1,-0.5]]"}},
         {"spinor",
          {"gpe.components=3", "gpe.spin_exchange=-5",
           "initial={psi1='exp(-r2/8 + x/4)', psi2='exp(-r2/8)', psi3='exp(-r2/8 - x/4)'}"}},
         {"sphere", {"gpe.dipolar={strength=300, kernel='sphere'}"}},
         {"isolated", {"gpe.dipolar={strength=300, kernel='isolated'}"}},
         {"damped", {"gpe.damping=0.03", "gpe.chemical_potential=hold_norm"}},
         {"thermal",
          {"gpe.damping=0.03", "gpe.chemical_potential=7", "gpe.temperature=1e-4",
           "gpe.cutoff=20"}},
         {"fourth", {"stage.1.method=split_step4"}},
         {"local", {"stage.1.method=local_split_step"}},
         {"stencil", {"stage.1.method=stencil", "parameters.step=1e-6"}},
         {"order2", {"stage.1.order=2"}},
         {"order6", {"stage.1.order=6"}},
         {"zeros",
          {"gpe.extra_energy=0", "gpe.loss=0", "gpe.damping=0", "gpe.coupling=0",
           "gpe.frame_velocity=0", "gpe.dipolar.strength=0"}},
         {"skewed", {}},
         {"unpadded", {}},
         {"walls", {"boundary.@=wall"}},
         {"ground", {"initial={}", "stage=[{kind='ground_state'}]"}},
         {"modes",
          {"gpe.potential=(x^2 + 1.5*y^2 + 2.2*z^2)/2", "initial={}",
           "stage=[{kind='ground_state'}, {kind='modes', count=20}]"}}}}},
      {"heat",
       {kHeatDeck,
        "[-0.5,0.5]",
        {{"materials",
          {"heat.conductivity=if(ball, 1000, 1)", "heat.capacity=if(ball, 2, 1)",
           "parameters.most_diffusivity=1000"}},
         {"graded", {"heat.conductivity=exp(-r2)"}},
         {"nonlinear", {"heat.conductivity=1 - T/200"}},
         {"periodic", {"boundary={}", "boundary.@=periodic"}},
         {"rkl2", {"stage.1.method=rkl2", "parameters.limits=100"}},
         {"steady", {"initial={}", "stage=[{kind='steady_state'}]"}}}}}};
  for (const char* name : {"gpe", "heat"})
    all.at(name).variants.insert({{"snapshots", snapshots}, {"vtk", vtk}, {"views", views}});
  for (auto& [name, family] : all)
    family.variants.insert({{"single", {"precision=single"}}, {"weak", {}}, {"cpu", {}}});
  return all;
}

[[noreturn]] void refuse(const std::string& name) {
  std::string choices;
  for (const auto& [prefix, family] : make_families()) {
    choices += fmt::format("\n    {}-GRID and any of", prefix);
    for (const auto& [word, overrides] : family.variants) choices += " -" + word;
  }
  throw InputError(
      fmt::format("unknown benchmark '{}'; with a GRID such as 256^3 or 320x320x96, a name is{}\n"
                  "  and may end in an ensemble's size, as in -64members, or for gpe -64values",
                  name, choices));
}

// Returns the points along each axis, or nothing unless the text is like 256^3 or 320x96.
std::vector<std::string> point_counts(const std::string& text) {
  std::vector<std::string> counts = formula::split(text, 'x');
  if (text.ends_with("^2") || text.ends_with("^3")) {
    counts.assign(text.back() - '0', text.substr(0, text.size() - 2));
  }
  const auto is_number = [](const std::string& count) {
    return !count.empty() && count.find_first_not_of("0123456789") == std::string::npos;
  };
  if (counts.size() > kAxes || !std::ranges::all_of(counts, is_number)) counts.clear();
  return counts;
}

void grow(std::vector<std::string>& counts, int growth) {
  for (std::size_t doublings = 0; growth > 1; growth /= 2, ++doublings) {
    std::string& count = counts[counts.size() - 1 - doublings % counts.size()];
    count = std::to_string(2 * std::stoll(count));
  }
}

void shrink(std::vector<std::string>& counts, Index most_points) {
  for (;;) {
    Index points = 1;
    std::string* longest = nullptr;
    for (std::string& count : counts) {
      const Index n = std::stoll(count);
      points *= n;
      if (n % 2 == 0 && (longest == nullptr || n >= std::stoll(*longest))) longest = &count;
    }
    if (points <= most_points || longest == nullptr) return;
    *longest = std::to_string(std::stoll(*longest) / 2);
  }
}

Overrides grid_of(const Family& family, const std::vector<std::string>& counts) {
  const auto axes = std::span(kAxisNames).first(counts.size());
  Overrides all{fmt::format("grid.points=[{}]", fmt::join(counts, ",")),
                fmt::format("parameters.r2={}^2", fmt::join(axes, "^2 + "))};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    all.push_back(family.extent != nullptr
                      ? fmt::format("grid.{}={}", axes[axis], family.extent)
                      : fmt::format("grid.{}=[0,{}]", axes[axis], counts[axis]));
  }
  if (family.deck == kHeatDeck || family.deck == kGpeDeck) {
    all.push_back(fmt::format("parameters.inverse_h2={}^2", fmt::join(counts, "^2 + ")));
  }
  return all;
}

// The ensemble that a word such as 64members or 64values asks for, if the word is one of those.
std::optional<Overrides> ensemble_of(const Family& family, const std::string& word) {
  const std::size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  const std::string count = word.substr(0, digits);
  const bool is_gpe = family.deck == kGpeDeck;
  if (digits > 0 && word.substr(digits) == "values" && is_gpe)
    return Overrides{fmt::format("ensemble.scan.g={{from=400, to=600, count={}}}", count)};
  if (digits == 0 || word.substr(digits) != "members") return std::nullopt;
  Overrides all{"ensemble.count=" + count};
  if (is_gpe) all.emplace_back("initial.psi=exp(-r2/8 + x/4) * (1 + noise()/1000)");
  return all;
}

void add_change(Overrides& all, const std::string& change, std::size_t axes) {
  const bool names_axes = change.find(kEachAxis) != std::string::npos;
  for (std::size_t i = 0; i < (names_axes ? axes : 1); ++i)
    std::ranges::replace(all.emplace_back(change), kEachAxis, *kAxisNames[i]);
}

}  // namespace

BenchCase make_case(const std::string& name, int growth, std::optional<Index> most_points) {
  const std::vector<std::string> words = formula::split(formula::lower_case(name), '-');
  const std::map<std::string, Family> families = make_families();
  if (words.size() < 2 || !families.contains(words[0])) refuse(name);
  const Family& family = families.at(words[0]);
  std::vector<std::string> counts = point_counts(words[1]);
  if (counts.empty()) refuse(name);
  grow(counts, growth);
  if (most_points) shrink(counts, *most_points);
  const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };

  Overrides plain = grid_of(family, counts);
  for (const std::string& change : family.always) add_change(plain, change, counts.size());
  for (const char* word : {"single", "order2", "order6"}) {
    if (has(word) && family.variants.contains(word))
      plain.push_back(family.variants.at(word).front());
  }

  Overrides full = plain;
  for (const std::string& word : std::span(words).subspan(2)) {
    const std::optional<Overrides> ensemble = ensemble_of(family, word);
    if (!ensemble && !family.variants.contains(word)) refuse(name);
    for (const std::string& change : ensemble ? *ensemble : family.variants.at(word))
      add_change(full, change, counts.size());
  }
  const bool writes_frames = has("snapshots") || has("vtk") || has("views");
  if (writes_frames) {
    full.emplace_back("checks=false");  // The grid of a case need not resolve its cloud.
    plain = full;
    plain.insert(plain.end(), {"output.fields=[]", "output.views={}"});
  }
  std::string rows;
  for (const char* word : {"skewed", "unpadded"}) {
    if (has(word)) rows = word;
  }
  return {name,
          io::parse_deck(family.deck, name, full),
          io::parse_deck(family.deck, name, plain),
          has("cpu"),
          writes_frames,
          has("weak"),
          rows,
          family.is_timed_whole || has("ground") || has("modes") || has("steady")};
}

std::vector<std::string> default_cases(bool has_gpu, int ranks) {
  if (ranks > 1 && has_gpu) return {"gpe-512^3", "gpe-512^3-local", "heat-512^3"};
  if (ranks > 1)
    return {"gpe-256^3", "gpe-256^3-local", "gpe-128^3-weak", "heat-384^3", "heat-192^3-weak"};
  if (!has_gpu) return {"gpe-128^3-cpu", "heat-256^3-cpu", "copper-50^2-cpu"};
  return {"gpe-256^3",
          "gpe-512^3",
          "gpe-512^3-single",
          "gpe-2048^2",
          "gpe-256^2",
          "gpe-384^3",
          "gpe-320x320x96",
          "gpe-256^3-unpadded",
          "gpe-256^3-moving",
          "gpe-256^3-rotating",
          "gpe-256^3-lhy-loss",
          "gpe-256^3-two",
          "gpe-256^3-sphere",
          "gpe-256^3-snapshots",
          "gpe-256^3-ground",
          "gpe-128^3-modes",
          "gpe-2048^2-stencil-order2",
          "gpe-256-4096members",
          "gpe-128^2-256members",
          "gpe-32^3-128members",
          "gpe-128^3-cpu",
          "grayscott-256^3",
          "cahnhilliard-2048^2-spectral",
          "cahnhilliard-256^3-spectral",
          "heat-512^3",
          "heat-512^3-materials",
          "heat-512^3-rkl2",
          "heat-64^3-materials-steady",
          "heat-256^3-materials-steady",
          "heat-256^3-cpu",
          "copper-200^3",
          "copper-50^2-cpu"};
}

}  // namespace quench::app
