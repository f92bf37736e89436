// Extending tracks through stations. Each track keeps its best few hypotheses from layer to layer.
// Tracks then bid for their hits by rank, and those that lose one search again among the rest.
#include "algorithms/matching/filter.hpp"
#include "algorithms/matching/station_grid.hpp"
#include "algorithms/primitives/claims.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

/// The paths that a track keeps from one layer to the next.
constexpr int kept_hypotheses = 4;
/// A track that has lost a hit so many times stays unmatched.
constexpr int rounds = 4;
/// A hit's time may be this many of its errors from a track's.
constexpr float time_reach = 4;
/// A track that is less certain of its place than this, in cm, could take any hit.
constexpr float max_uncertainty = 8;

/// What a track has found in the stations.
struct Match {
  Array<int, max_stations> hits;  ///< By layer; −1 for none.
  int count;
  float score;  ///< Log odds against chance.
  float time;
  float time_variance;
};

struct Hypothesis {
  Traveller traveller;
  Match match;
};

/// The best few, with the best first.
struct Beam {
  Array<Hypothesis, kept_hypotheses> kept;
  int size = 0;

  SAGITTA_INLINE void offer(Hypothesis const& hypothesis) {
    int place = size;
    for (; place > 0 && kept[place - 1].match.score < hypothesis.match.score; --place) {
      if (place < kept_hypotheses) {
        kept[place] = kept[place - 1];
      }
    }
    if (place < kept_hypotheses) {
      kept[place] = hypothesis;
      size = min(size + 1, kept_hypotheses);
    }
  }
};

enum class Standing : std::uint8_t { open, bidding, matched, unmatched };

SAGITTA_INLINE std::uint64_t rank_of(Match const& match, int round, int track) {
  return std::uint64_t{static_cast<unsigned>(round + 1)} << 60U |
         std::uint64_t{sortable(match.score)} << 28U | static_cast<unsigned>(track);
}

struct Search {
  static constexpr char const* label = "sagitta::matching::search";
  Model model;
  Stations stations;
  StationGrid grid;
  ConstView<FittedTrack> tracks;
  bool outwards;
  int round;
  ConstView<std::uint8_t> is_taken;
  Claims<std::uint64_t> claims;
  View<Match> matches;
  View<Standing> standings;

  /// Where a track is expected on a layer, in the frame that points at it.
  struct Expected {
    FramedState track;
    float reach_y = 0;
    float reach_z = 0;
    float time_window = 0;
    float z_per_time = 0;
  };

  /// Offers the hypothesis with one more hit, if that fits. `density` is that of chance hits.
  SAGITTA_INLINE void try_hit(Hypothesis const& from, Expected const& e, int slot, float side,
                              float density, Beam& next) const {
    int const number = grid.slots[slot].hit;
    Hit const& hit = grid.hits[number];
    auto const& t = e.track.state;
    auto const seen = turn_between(e.track.frame, turned<float>({hit.x, hit.y}, hit.frame));
    float const arc = (seen.cos - t.x) / t.cos();
    float const late = hit.time - from.match.time;
    if (is_taken[number] != 0 || abs(seen.sin - t.p[par_y] - arc * t.p[par_sin]) > e.reach_y ||
        abs(hit.z - t.p[par_z] - arc * t.p[par_tgl] - e.z_per_time * late) > e.reach_z) {
      return;
    }
    Hypothesis with = from;
    auto& state = with.traveller.track.state;
    if (grid.by_time) {
      float const variance = from.match.time_variance + stations.time_variance;
      with.match.score += log(2 * time_reach / sqrt(2 * pi)) - 0.5F * square(late) / variance;
      if (from.match.count == 0) {
        with.match.time += from.match.time_variance / variance * late;
        with.match.time_variance *= stations.time_variance / variance;
        state.p[par_z] += e.z_per_time * late;
      }
    }
    if (from.match.count == 0) {
      model.loosen(state, side, with.match.time_variance);
    }
    if (!approach(with.traveller.track, hit, model.navigator.field)) {
      return;
    }
    Measured const measured = measure(state, hit, stations);
    if (measured.chi2 < model.cuts.chi2 && measured.density > 0) {
      with.match.score += log(measured.density / density) - 0.5F * measured.chi2;
      with.match.hits[hit.layer] = number;
      ++with.match.count;
      next.offer(with);
    }
  }

  /// Offers a hypothesis that is at a layer with each hit that fits.
  SAGITTA_INLINE void look(Hypothesis const& from, FittedTrack const& track, int number,
                           Beam& next) const {
    Sensor const& layer = stations.layers[number];
    Expected e{from.traveller.track};
    auto& t = e.track.state;
    float const r = sqrt(square(t.x) + square(t.p[par_y]));
    Direction<float> const radial{t.x / r, t.p[par_y] / r};
    if (!rotate<float>(t, radial, model.navigator.field.bend, 0.95F, true)) {
      return;
    }
    e.track.frame = turned(e.track.frame, radial);
    float const variance = from.match.time_variance + stations.time_variance;
    e.time_window = time_reach * sqrt(variance);
    if (from.match.count == 0) {
      e.z_per_time = track.side * model.drift_per_bin * from.match.time_variance / variance;
      model.loosen(t, track.side, from.match.time_variance * stations.time_variance / variance);
    }
    // How far beyond the layer's radius its hits may lie, along the track.
    float const bulge =
        stations.ring.is_round() ? 0 : r * square(pi / to_float(stations.ring.sectors)) * 0.6F;
    float const depth = (layer.depth + bulge) / t.cos();
    float const curving = abs(t.p[par_qpt] * model.navigator.field.bend) * square(depth) / t.cos();
    e.reach_y = sqrt(1.5F * model.cuts.chi2 *
                     (t.var(par_y) + square(layer.sigma_u) + t.var(par_sin) * square(depth))) +
                curving;
    e.reach_z = sqrt(1.5F * model.cuts.chi2 *
                     (t.var(par_z) + square(layer.sigma_v) + t.var(par_tgl) * square(depth))) +
                curving * abs(t.p[par_tgl]);
    if (!(t.var(par_y) < square(max_uncertainty))) {
      return;
    }
    float const phi = atan2(e.track.frame.sin, e.track.frame.cos);
    float const reach_phi =
        min((e.reach_y + depth * abs(t.p[par_sin])) / max(r - layer.depth, 0.5F * r), 1.5F);
    float const centre = grid.by_time ? from.match.time : t.p[par_z];
    float const reach = grid.by_time ? e.time_window : e.reach_z + depth * abs(t.p[par_tgl]);
    for (int bin = StationGrid::bin_of(phi - reach_phi);
         bin <= StationGrid::bin_of(phi + reach_phi); ++bin) {
      Range const all = grid.all_in(track.event, number, bin);
      Range const near = grid.between(all, centre - reach, centre + reach);
      // Hits crowd into about half of a layer's length.
      float const density = to_float(grid.by_time ? near.size() : all.size()) * StationGrid::bins /
                            (pi * r * (layer.high - layer.low));
      for (int slot = near.begin; slot < near.end; ++slot) {
        try_hit(from, e, slot, track.side, density, next);
      }
    }
  }

  [[nodiscard]] SAGITTA_INLINE Match best_match(FittedTrack const& track) const {
    Array<Beam, 2> beams;
    Hypothesis start{{track.first, track.radius},
                     {.hits = {},
                      .count = 0,
                      .score = 0,
                      .time = track.t0,
                      .time_variance = square(track.t0_error)}};
    for (int layer = 0; layer < max_stations; ++layer) {
      start.match.hits[layer] = -1;
    }
    beams[0].offer(start);
    for (int step = 0; step < stations.count; ++step) {
      int const number = outwards ? step : stations.count - 1 - step;
      Sensor const& layer = stations.layers[number];
      Beam const& now = beams[step % 2];
      Beam& next = beams[1 - step % 2];
      next.size = 0;
      for (int h = 0; h < now.size; ++h) {
        Hypothesis at = now.kept[h];
        if (model.navigator.travel(at.traveller, layer.position)) {
          look(at, track, number, next);
          float const z = at.traveller.track.state.p[par_z];
          at.match.score -= z > layer.low && z < layer.high ? model.cuts.hole_penalty : 0;
        }
        next.offer(at);
      }
    }
    return beams[stations.count % 2].kept[0].match;
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    if (round > 0 && standings[i] != Standing::open) {
      return;
    }
    standings[i] = Standing::unmatched;
    matches[i].count = 0;
    if (tracks[i].starts_inwards) {
      return;
    }
    Match const match = best_match(tracks[i]);
    if (match.count < stations.min_hits || !(match.score > model.cuts.min_score)) {
      return;
    }
    matches[i] = match;
    standings[i] = Standing::bidding;
    for (int layer = 0; layer < stations.count; ++layer) {
      if (match.hits[layer] >= 0) {
        claims.bid(match.hits[layer], rank_of(match, round, i));
      }
    }
  }
};

struct Settle {
  static constexpr char const* label = "sagitta::matching::settle";
  int layers;
  int round;
  Claims<std::uint64_t> claims;
  ConstView<Match> matches;
  View<Standing> standings;
  View<std::uint8_t> is_taken;
  View<std::uint64_t> counts;

  SAGITTA_INLINE void operator()(int i) const {
    if (standings[i] != Standing::bidding) {
      return;
    }
    Match const& match = matches[i];
    bool won = true;
    for (int layer = 0; layer < layers; ++layer) {
      won = won &&
            (match.hits[layer] < 0 || claims.is_won(match.hits[layer], rank_of(match, round, i)));
    }
    standings[i] = won ? Standing::matched : Standing::open;
    for (int layer = 0; layer < layers && won; ++layer) {
      if (match.hits[layer] >= 0) {
        is_taken[match.hits[layer]] = 1;
      }
    }
    counts[i] = won ? match.count : 0;
  }
};

struct ListMatches {
  static constexpr char const* label = "sagitta::matching::list_matches";
  int layers;
  ConstView<Match> matches;
  ConstView<int> event_offsets;
  float drift_per_bin;
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> index;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    if (offsets[i] == offsets[i + 1]) {
      return;
    }
    Match const& match = matches[i];
    FittedTrack& track = tracks[i];
    std::uint64_t slot = offsets[i];
    for (int layer = 0; layer < layers; ++layer) {
      if (match.hits[layer] >= 0) {
        index[slot++] = match.hits[layer] - event_offsets[track.event];
      }
    }
    track.first.state.p[par_z] += track.side * drift_per_bin * (match.time - track.t0);
    track.t0 = match.time;
    track.t0_error = sqrt(match.time_variance);
  }
};

}  // namespace

HitLists match(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits, Way way,
               Model const& model) {
  int const layers = hits.stations.count;
  GridTable table(stream, layers * hits.events, StationGrid::bins, 0, 2 * pi);
  auto const slots = stream.buffer<StationGrid::Slot>(hits.all.size());
  StationGrid const grid{hits.all,   {hits.event_offsets, hits.events},
                         layers,     model.drift_per_bin > 0,
                         table.view, slots};
  table.sort(stream, hits.all.count(), grid);

  ClaimTable<std::uint64_t> const claims(stream, hits.all.size());
  auto const is_taken = stream.filled<std::uint8_t>(hits.all.size(), 0);
  auto const matches = stream.buffer<Match>(tracks.size());
  auto const standings = stream.buffer<Standing>(tracks.size());
  HitLists lists{stream.filled<std::uint64_t>(tracks.size() + 1, 0), {}};
  for (int round = 0; round < rounds; ++round) {
    launch(stream, tracks.count(),
           Search{model, hits.stations, grid, tracks, way == Way::outwards, round, is_taken, claims,
                  matches, standings});
    launch(stream, tracks.count(),
           Settle{layers, round, claims, matches, standings, is_taken, lists.offsets});
  }
  lists.index = stream.buffer<std::uint32_t>(counts_to_offsets(stream, lists.offsets));
  launch(stream, tracks.count(),
         ListMatches{layers, matches, hits.event_offsets, model.drift_per_bin, lists.offsets,
                     lists.index, tracks});
  return lists;
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
