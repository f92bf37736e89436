#pragma once

#include <map>
#include <vector>

#include "algorithms/silicon/model.hpp"

// Which layers tracks cross, and in what order: rays from a pass's region of origin are traced
// through the geometry, once, on the host.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// The rays' spacing in η.
inline constexpr float eta_step = 0.01F;

struct EtaRange {
  float least = 1e30F;
  float most = -1e30F;

  void add(EtaRange const& other) {
    *this = {std::min(least, other.least), std::max(most, other.most)};
  }
};

struct Crossed {
  int layer;
  bool is_certain;                                   ///< At whatever depth its module lies.
  auto operator<=>(Crossed const&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The live layers that a ray may cross, in its order.
struct Route {
  std::vector<Crossed> crossed;
  int live = 0;                                    ///< Those whose middle it crosses.
  int dead = 0;                                    ///< The same among the layers that give no hits.
  int partly_dead = 0;                             ///< Those of the live ones that have dead parts.
  auto operator<=>(Route const&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Bundle {
  EtaRange etas;
  int rays = 0;
};
using Routes = std::map<Route, Bundle>;

/// Hits nearer to the axis than `min_radius` do not count.
Routes trace(std::vector<Sensor> layers, Model const& model, float min_radius = 0);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
