// The doublets that tracks may start with, at their outer end.
#include "algorithms/primitives/pairs.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// Windows reach this many standard deviations.
constexpr float reach_sigmas = 3.5F;
/// What scattering adds to the azimuth between two hits, in cm at the outer one.
constexpr float scattering_slack = 0.005F;

struct FindDoublets {
  static constexpr char const* label = "sagitta::pixel::find_doublets";
  HitsView hits;
  Range all;
  int max_event_hits;
  PairTable starts;
  Model model;
  Appender<Doublet> append;

  struct Interval {
    Wide low;
    Wide high;
  };

  /// The radii at which lines through the outer hits, with slopes in a range, meet a layer.
  /// `blur` is what the errors of the hits add to their distance in z.
  [[nodiscard]] SAGITTA_INLINE static Interval radii_on(Sensor const& layer, Wide r, Wide z,
                                                        Interval slopes, Wide blur) {
    float const depth = layer.depth;
    if (layer.is_cylinder()) {
      Wide const dr = r - layer.position;
      Wide const margin = depth * max(abs(slopes.low), abs(slopes.high)) + blur;
      WideMask const meets =
          z - slopes.high * dr < layer.high + margin && z - slopes.low * dr > layer.low - margin;
      return {max(layer.position - depth, 0.5F * layer.position), select(meets, r, Wide(0.F))};
    }
    Wide const dz = abs(z - layer.position);
    Wide const flattest =
        max(select(z > Wide(layer.position), slopes.low, -slopes.high), Wide(1e-3F));
    return {max(max(Wide(layer.low), 0.05F * r), r - (dz + depth + blur) / flattest),
            min(r, Wide(layer.high))};
  }

  using Found = Outbox<Doublet, grains.doublets, block_for(lanes)>;

  /// Finds the doublets of up to a pack of outer hits of one line.
  SAGITTA_INLINE void for_each(Range outer, int event, Sensor const& own, Range pairs,
                               Found& found) const {
    Wide const r = load<Wide>(hits.r, outer.begin);
    Wide const z = load<Wide>(hits.z, outer.begin);
    WideMask const open = Lanes<Wide>::index() < outer.size() && is_free(r);
    // dφ/dr of the softest track, at most; and what the largest d0 adds, times both radii.
    Wide const bent = min(square(model.max_half_curvature * r), Wide(1.F));
    Wide const twist = model.max_half_curvature * (1.F + bent * (0.5F + 1.5F * bent));
    Wide const by_r = 1.F / r;
    Wide const rise = z - model.beam_z;
    Wide const max_z0 =
        sqrt(square(model.cuts.max_z0) +
             square(reach_sigmas * model.z0_scattering) * (square(r) + square(rise)));
    // A bent track climbs faster against r at its outer end than on the way there.
    Wide const steeper = abs(rise) * 0.4F * min(bent, Wide(0.25F));
    Interval const aimed{(rise - max_z0 - select(rise < Wide(0.F), steeper, Wide(0.F))) * by_r,
                         (rise + max_z0 + select(rise > Wide(0.F), steeper, Wide(0.F))) * by_r};
    float const offset = 3 * model.cuts.d0_sigma;
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const& pair = starts.pairs[k];
      // These slopes are against r, which grows more slowly than the path.
      Interval const slopes{max(Wide(pair.least_tgl - 0.1F * abs(pair.least_tgl)), aimed.low),
                            min(Wide(pair.most_tgl + 0.1F * abs(pair.most_tgl)), aimed.high)};
      WideMask const aims = open && slopes.low < slopes.high;
      if (!any(aims)) {
        continue;
      }
      Sensor const& layer = hits.layer_in(event, pair.inner);
      Wide const steepest = max(abs(slopes.low), abs(slopes.high));
      Wide const blur = reach_sigmas * sqrt(square(own.sigma_v * z_per_v(own, steepest)) +
                                            square(layer.sigma_v * z_per_v(layer, steepest)));
      Interval const radii = radii_on(layer, r, z, slopes, blur);
      Wide const least_turn =
          (scattering_slack + reach_sigmas * sqrt(square(own.sigma_u) + square(layer.sigma_u))) *
          by_r;
      Wide const turn_per_r = twist + offset * by_r / radii.low;
      Wide const reach = (r - radii.low) * turn_per_r + least_turn;
      auto const test_for = [&](int l) {
        return [own_r = lane(r, l), own_z = lane(z, l), low = lane(slopes.low, l),
                high = lane(slopes.high, l), turn = lane(turn_per_r, l),
                least = lane(least_turn, l), slack = lane(blur, l)](HitPack const& inner) {
          Real const dr = own_r - inner.r;
          Real const dz = own_z - inner.z;
          // The cuts on z0 and on tan λ together leave one range of slopes.
          return dz + slack > low * dr && dz - slack < high * dr &&
                 abs(inner.turn) < dr * turn + least;
        };
      };
      hits.scan_lanes(event * hits.layers + pair.inner, aims && radii.low < radii.high,
                      load<Wide>(hits.phi, outer.begin), reach, test_for, [&](int l, int first) {
                        return [&found,
                                pairs = PairWriter(outer.begin + l, first)](unsigned bits) mutable {
                          found.written(pairs.write(found.items.values + found.count, bits));
                        };
                      });
    }
  }

  SAGITTA_FUNCTION void operator()(Neighbourhood const& near, Range todo) const {
    todo = {all.begin + todo.begin, all.begin + todo.end};
    Found::Storage storage;
    Found found{append, storage};
    bool const is_hopeless = append.is_hopeless();
    while (todo.size() > 0) {
      Range const part = hits.take_line(todo);
      int const event = hits.event_of(part.begin);
      int const layer = hits.layer_of(part.begin);
      Range const pairs = starts.of(layer);
      bool const takes_part =
          !is_hopeless && pairs.size() > 0 && hits.event_sizes[event] <= max_event_hits;
      for (int first = part.begin; first < part.end && takes_part; first += wide_lanes) {
        for_each({first, min(first + wide_lanes, part.end)}, event, hits.layer_in(event, layer),
                 pairs, found);
      }
    }
    found.close(near);
  }
};

}  // namespace

Appended<Doublet> find_doublets(Stream& stream, Hits const& hits, Range outer, Pass const& pass,
                                std::size_t most_bytes) {
  // Each hit has partners in proportion to its event's hits. Seeds' windows may be wide.
  constexpr int hits_per_partner = 4000;
  std::uint64_t const partners =
      1 + (pass.makes_seeds ? 32 : std::min(hits.count / hits.events / hits_per_partner, 16));
  bool const is_piece = outer.size() < hits.count;
  return collect<Doublet>(
      stream, is_piece ? most_bytes / sizeof(Doublet) : partners * outer.size(),
      [&](Appender<Doublet> append) {
        launch(
            stream, outer.size(),
            FindDoublets{hits.view, outer, pass.max_event_hits, pass.starts, pass.model, append});
      },
      most_bytes);
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
