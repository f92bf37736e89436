// Stored tracks on their way into a refit, and out of it.
#include <cmath>

#include "algorithms/fit/track_table.hpp"
#include "core/support/text.hpp"
#include "core/tables/events.hpp"
#include "core/track/kalman.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

FittedTrack as_fitted(Tracks const& tracks, std::size_t i, int event) {
  FittedTrack track{};
  track.first.frame = {static_cast<float>(std::cos(double{tracks.alpha[i]})),
                       static_cast<float>(std::sin(double{tracks.alpha[i]}))};
  auto& t = track.first.state;
  t.x = tracks.x[i];
  std::copy_n(&tracks.state[state_size * i], state_size, t.p.values);
  std::copy_n(&tracks.covariance[covariance_size * i], covariance_size, t.c.values);
  track.flags = tracks.flags[i];
  if (!is_sound(t) || !is_finite(t.x + track.first.frame.cos) || abs(t.p[par_sin]) > max_sin) {
    track.first = {{}, {1, 0}};
    for (int k = 0; k < parameters; ++k) {
      t.var(k) = 1;
    }
    track.flags |= track_flag::fit_failed;
    track.knowledge = FittedTrack::Knowledge::guess;
  } else {
    track.knowledge = FittedTrack::Knowledge::given;
  }
  track.perigee.p = {tracks.d0[i], tracks.z0[i], tracks.phi[i],
                     static_cast<float>(std::sinh(double{tracks.eta[i]})),
                     tracks.charge[i] != 0 ? to_float(tracks.charge[i]) / tracks.pt[i] : 0};
  std::copy_n(&tracks.perigee_covariance[covariance_size * i], covariance_size,
              track.perigee.c.values);
  track.t0 = tracks.t0[i];
  track.t0_error = tracks.t0_error[i];
  track.holes = tracks.holes[i];
  track.event = event;
  track.radius = sqrt(square(t.x) + square(t.p[par_y]));
  track.rests_on_given = true;
  return track;
}

struct TakePerigees {
  static constexpr char const* label = "sagitta::matching::take_perigees";
  ConstView<FittedTrack> inwards;
  View<FittedTrack> outwards;

  SAGITTA_INLINE void operator()(int i) const {
    outwards[i].perigee = inwards[i].perigee;
    outwards[i].in_gas = inwards[i].in_gas;
    outwards[i].flags |= track_flag::at_last_hit | (inwards[i].flags & track_flag::fit_failed);
  }
};

}  // namespace

StoredTracks stage_states(Tracks const& tracks, Range events) {
  auto const rows = std::span(tracks.offsets).subspan(events.begin, events.size() + 1);
  StoredTracks stored;
  for (int event = 0; event < events.size(); ++event) {
    for (std::size_t i = rows[event]; i < rows[event + 1]; ++i) {
      stored.tracks.push_back(as_fitted(tracks, i, event));
    }
    stored.offsets.push_back(static_cast<int>(stored.tracks.size()));
  }
  return stored;
}

StoredTracks stage_tracks(Stream& stream, Tracks const& tracks, Range events, bool needs_states) {
  auto const rows = std::span(tracks.offsets).subspan(events.begin, events.size() + 1);
  StoredTracks stored = stage_states(tracks, events);
  for (std::size_t i = rows.front(); FittedTrack & track : stored.tracks) {
    if (needs_states && track.knowledge != FittedTrack::Knowledge::given) {
      throw InputError(text(
          "track ", i,
          " has a state that is not finite or not forwards, or a covariance that is not positive"));
    }
    if (!is_finite(track.t0 + track.t0_error)) {
      throw InputError(text("track ", i, " has a time that is not finite"));
    }
    track.hits = static_cast<int>(tracks.hits(i++).size());
    track.flags &= track_flag::looper | track_flag::crosses_electrode | track_flag::merged |
                   track_flag::cosmic;
  }
  auto const lists_of = [&](Column<std::uint64_t> const& offsets,
                            Column<std::uint32_t> const& index) {
    std::vector<std::uint64_t> own(&offsets[rows.front()], &offsets[rows.back()] + 1);
    auto const entries = std::span(index).subspan(own.front(), own.back() - own.front());
    for (std::uint64_t& offset : own) {
      offset -= offsets[rows.front()];
    }
    return HitLists{stream.upload<std::uint64_t>(own), stream.upload(entries)};
  };
  stored.hits = lists_of(tracks.hit_offsets, tracks.hit_index);
  for (Source const& source : sources) {
    stored.matched[source] = lists_of(tracks.*source.offsets, tracks.*source.index);
  }
  return stored;
}

Buffer<Keyed> as_they_are(Stream& stream, int count) {
  std::vector<Keyed> order(count);
  for (int i = 0; i < count; ++i) {
    order[i] = {.key = 0, .item = i};
  }
  return stream.upload<Keyed>(order);
}

Buffer<FittedTrack> copy_of(Stream& stream, Buffer<FittedTrack> const& tracks) {
  auto copy = stream.buffer<FittedTrack>(tracks.size());
  stream.copy_within(
      std::array{Copy{copy.data(), tracks.data(), tracks.size() * sizeof(FittedTrack)}});
  return copy;
}

void take_perigees(Stream& stream, Buffer<FittedTrack> const& inwards,
                   Buffer<FittedTrack>& outwards) {
  launch(stream, outwards.count(), TakePerigees{inwards, outwards});
}

TrackTable write_refitted(Stream& stream, Buffer<FittedTrack> const& tracks,
                          StoredTracks const& stored, bool has_field, Buffer<Keyed>& order) {
  order = as_they_are(stream, tracks.count());
  TrackTable table = write_columns(stream, tracks, order, has_field);
  table.hits = reorder(stream, stored.hits, order);
  for (Source const& source : sources) {
    table.matched[source] = reorder(stream, stored.matched[source], order);
  }
  table.offsets = stream.upload<int>(stored.offsets);
  table.rejected_hits = stream.filled<std::uint32_t>(stored.offsets.size() - 1, 0);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND
