// From accepted candidates to the sorted columns of the result.
#include "sagitta/algorithms/detail/pixel/tracks.hpp"
#include "sagitta/algorithms/detail/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// Tracks are sorted into this many bins of 1 / pT an event.
constexpr int momentum_bins = 512;

struct FinishTracks {
  static constexpr char const* label = "sagitta::pixel::finish_tracks";
  Candidate const* candidates;
  int first;
  HitsView hits;
  Model model;
  FittedTrack* tracks;
  int const** hit_lists;
  int* events;
  Keyed* keys;

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int i = todo.begin; i < todo.end; i += lanes) {
      Framed<Real> before_layer;
      PerLane<Real> angle2;
      for (int l = 0; l < lanes; ++l) {
        Candidate const& candidate = candidates[min(i + l, todo.end - 1)];
        set_lane(before_layer.state, l, candidate.first.state);
        set_lane(before_layer.frame.cos, l, candidate.first.frame.cos);
        set_lane(before_layer.frame.sin, l, candidate.first.frame.sin);
        angle2[l] = candidate.first_angle2;
      }
      scatter(before_layer.state, angle2.all());
      TrackState<Real> const perigees = perigee_of(before_layer, 0, 0, model.bend).state;
      for (int l = 0; l < min(lanes, todo.end - i); ++l) {
        finish(i + l, lane(perigees, l));
      }
    }
  }

  SAGITTA_INLINE void finish(int i, TrackState<float> const& perigee) const {
    Candidate const& candidate = candidates[i];
    FittedTrack& track = tracks[first + i];
    track = {
        candidate.first, perigee, candidate.chi2, candidate.fitted, candidate.count, 0, 0, 0, -1};
    auto const beam = turn_between<float>(track.first.frame, {model.beam_x, model.beam_y});
    track.first.state.x += beam.cos;
    track.first.state.p[par_y] += beam.sin;

    // Into the order of flight, in which the radius grows.
    int* const list = candidate.hits;
    for (int k = candidate.layers; k < candidate.count; ++k) {
      int const hit = list[k];
      int place = k;
      for (; place > 0 && hits.r[list[place - 1]] > hits.r[hit]; --place) {
        list[place] = list[place - 1];
      }
      list[place] = hit;
    }

    int const event = hits.detail[list[0]].event;
    float const softness = abs(track.perigee.p[par_qpt]);
    float const range = 2 * model.max_half_curvature;
    // Without a field all tracks are in one bin, and the ties decide.
    int const bin =
        range > 0 ? truncate(min(softness * abs(model.bend) / range, 1.F) * (momentum_bins - 1))
                  : 0;

    hit_lists[first + i] = list;
    events[first + i] = event;
    keys[first + i] = {
        static_cast<std::uint64_t>(event * momentum_bins + bin) << 32U | sortable(softness),
        bits_of(track.perigee.p[par_sin]) ^ bits_of(track.perigee.p[par_tgl]), first + i};
  }
};

struct WriteHits {
  static constexpr char const* label = "sagitta::pixel::write_hits";
  Keyed const* order;
  int const* const* hit_lists;
  HitDetail const* detail;
  std::uint64_t const* offsets;
  std::uint32_t* hit_index;

  SAGITTA_INLINE void operator()(int row) const {
    int const* hit = hit_lists[order[row].item];
    for (std::uint64_t slot = offsets[row]; slot < offsets[row + 1]; ++slot) {
      hit_index[slot] = detail[*hit++].source;
    }
  }
};

}  // namespace

TrackTable write_tracks(Stream& stream, std::vector<Candidates> const& found, Hits& hits,
                        Model const& model) {
  std::size_t count = 0;
  for (Candidates const& of_pass : found) {
    count += of_pass.heads.size();
  }
  auto tracks = stream.buffer<FittedTrack>(count);
  auto const hit_lists = stream.buffer<int const*>(count);
  auto const events = stream.buffer<int>(count);
  auto order = stream.buffer<Keyed>(count);
  int first = 0;
  for (Candidates const& of_pass : found) {
    launch(stream, of_pass.heads.count(),
           FinishTracks{of_pass.heads.data(), first, hits.view, model, tracks.data(),
                        hit_lists.data(), events.data(), order.data()});
    first += of_pass.heads.count();
  }
  VertexTable vertices = find_vertices(stream, tracks, events, hits.events, model);
  auto const bins = sort_in_groups(stream, order, hits.events * momentum_bins);

  TrackTable table = write_columns(stream, tracks, order, model.bend != 0);
  launch(stream, order.count(),
         WriteHits{order.data(), hit_lists.data(), hits.view.detail, table.hit_offsets.data(),
                   table.hit_index.data()});
  table.offsets = every_nth(stream, bins, momentum_bins, hits.events + 1);
  table.rejected_hits = std::move(hits.rejected);
  table.vertices = std::move(vertices);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
