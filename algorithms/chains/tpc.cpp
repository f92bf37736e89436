#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/tpc/legs.hpp"

// The TPC chain: the stages in their order.
namespace sagitta::SAGITTA_BACKEND {

class TpcChain {
 public:
  static constexpr std::size_t bytes_per_hit = tpc_workspace_per_hit;

  TpcChain(Stream& stream, Detector const& detector, Conditions const& conditions,
           Settings const& settings)
      : around_(stream, detector, conditions, settings),
        setup_(make_tpc_setup(stream, detector, conditions, settings, around_.model.navigator,
                              around_.field_variation)) {}

  [[nodiscard]] float const* gains() const {
    return setup_.gains.size() > 0 ? setup_.gains.data() : nullptr;
  }

  template <class Hits>
  TrackTable operator()(Stream& stream, Input<Hits> const& input) const {
    TpcModel const& model = setup_.model;
    Legs legs{index_points(stream, input.hits, input.first_event, model), {}, {}, {}};
    refer_to(legs, input.hits);
    legs.needs_exact_points = OfClusters<Hits> && model.distortion.nodes != nullptr;
    legs.segments = find_segments(stream, legs.points);
    legs.points.drop_grid();
    auto const ends = fit_segments(stream, legs.segments, legs.points, model);
    legs.links = link_segments(stream, legs.segments, ends, legs.points.events, model);
    auto const chains = build_chains(stream, legs, ends, model);
    auto fits =
        start_final_fits(stream, chains, legs.segments, ends, legs.links, model, legs.of_track);
    run_final_fits(stream, fits, legs, legs.needs_exact_points, model);
    auto tracks = finish_tracks(stream, chains, fits, legs, model);

    Outside outside = locate_outside(stream, input);
    extend(stream, tracks, legs, outside);
    Buffer<Keyed> order;
    TrackTable table = write_tracks(stream, tracks, chains, legs, model, order);
    table.rejected_hits = std::move(legs.points.rejected);
    if (outside.its) {
      reorder(stream, outside.its_lists, order, table.its_offsets, table.its_index);
      add_counts(stream, outside.its->rejected, table.rejected_hits);
    }
    if (outside.trd) {
      reorder(stream, outside.trd_lists, order, table.trd_offsets, table.trd_index);
      add_counts(stream, outside.trd->rejected, table.rejected_hits);
    }
    if (input.with_dedx) {
      measure_dedx(stream, table, tracks, order, legs, input.gains_applied ? nullptr : gains(),
                   model);
    }
    return table;
  }

  template <class Hits>
  TrackTable refit(Stream& stream, Input<Hits> const& input, StoredTracks const& stored,
                   Refit const& options) const {
    constexpr int least_silicon = 3;
    matching::Model const& around = around_.model;
    auto tracks = stream.upload<FittedTrack>(stored.tracks);
    Legs const legs = legs_of(stream, input.hits, stored, tracks, setup_.model);
    Outside const outside = locate_outside(stream, input);
    matching::run_refit(
        stream, tracks, options, around, [&](Buffer<FittedTrack>& some, Way way, bool is_first) {
          auto const through = [&](std::optional<matching::Hits> const& hits,
                                   HitLists const& lists) {
            if (hits) {
              filter_through(stream, some, *hits, lists, way, around);
            }
          };
          way == Way::outwards ? through(outside.its, stored.its)
                               : through(outside.trd, stored.trd);
          filter_legs(stream, some, legs, way, is_first, setup_.model, around);
          way == Way::outwards ? through(outside.trd, stored.trd)
                               : through(outside.its, stored.its);
          if (options.silicon_only && outside.its) {
            matching::start_anew(stream, some, &stored.its, least_silicon,
                                 track_flag::silicon_only);
            filter_through(stream, some, *outside.its, stored.its, way, around, least_silicon);
          }
        });
    Buffer<Keyed> order;
    TrackTable table = write_refitted(stream, tracks, stored, setup_.model.bend != 0, order);
    measure_dedx(stream, table, tracks, order, legs, gains(), setup_.model);
    return table;
  }

 private:
  using Way = matching::Way;

  /// The hits inside and outside the chamber, where there are any, and each track's.
  struct Outside {
    std::optional<matching::Hits> its;
    std::optional<matching::Hits> trd;
    HitLists its_lists;
    HitLists trd_lists;
  };

  Segments find_segments(Stream& stream, Points& points) const {
    TpcModel const& model = setup_.model;
    auto const occupancy = map_occupancy(stream, points, model);
    Claims claims{stream.filled<std::uint32_t>(points.count, 0), {}, {}, 0};
    for (Pass const& pass : setup_.passes) {
      auto const seeds = find_seeds(stream, points, pass, model);
      auto candidates = follow(stream, seeds, points, occupancy.view, pass.cuts, model);
      select_segments(stream, candidates, pass.cuts, model, points, claims);
    }
    return settle_shared_hits(stream, std::move(claims));
  }

  template <class Hits>
  Outside locate_outside(Stream& stream, Input<Hits> const& input) const {
    matching::Model const& around = around_.model;
    Outside outside;
    if (!input.its.host.offsets.empty()) {
      outside.its =
          locate_hits(stream, input.its, around.silicon, around, "silicon hits", input.first_event);
    }
    if (!input.trd.host.offsets.empty()) {
      outside.trd =
          locate_hits(stream, input.trd, around.trd, around, "tracklets", input.first_event);
    }
    return outside;
  }

  /// Out to the TRD, back through it and the chamber, and in through the silicon to the beam line.
  void extend(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
              Outside& outside) const {
    matching::Model const& around = around_.model;
    auto const go_out = [&] {
      matching::start_anew(stream, tracks);
      filter_legs(stream, tracks, legs, Way::outwards, false, setup_.model, around);
    };
    auto const come_back = [&] {
      if (outside.trd) {
        filter_through(stream, tracks, *outside.trd, outside.trd_lists, Way::outwards, around);
      }
      matching::start_anew(stream, tracks);
      if (outside.trd) {
        filter_through(stream, tracks, *outside.trd, outside.trd_lists, Way::inwards, around);
      }
      filter_legs(stream, tracks, legs, Way::inwards, false, setup_.model, around);
    };
    if (outside.trd) {
      go_out();
      outside.trd_lists = match(stream, tracks, *outside.trd, Way::outwards, around);
      come_back();
    }
    if (outside.its) {
      outside.its_lists = match(stream, tracks, *outside.its, Way::inwards, around);
      // The silicon hits have told the time, on which the distortions depend.
      if (legs.needs_exact_points && setup_.model.continuous()) {
        go_out();
        come_back();
      }
      filter_through(stream, tracks, *outside.its, outside.its_lists, Way::inwards, around);
    }
    if (outside.trd || outside.its || !around.navigator.is_plain()) {
      go_to_beam(stream, tracks, around);
    }
  }

  matching::Setup around_;
  TpcSetup setup_;
};

}  // namespace sagitta::SAGITTA_BACKEND
