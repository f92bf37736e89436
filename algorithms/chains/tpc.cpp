#include "algorithms/chains/tpc.hpp"

#include "algorithms/tpc/identify.hpp"

namespace sagitta::SAGITTA_BACKEND {

TpcChain::TpcChain(Stream& stream, Geometry const& geometry, Conditions const& conditions,
                   Settings const& settings)
    : around_(stream, geometry, conditions, settings),
      setup_(stream, geometry, conditions.calibration, settings, around_.model.navigator,
             around_.field_variation),
      vertices_(stream, geometry, around_.model.navigator.field, settings),
      wants_residuals_(settings.residuals),
      identifies_(settings.identify) {}

template <class Hits>
TrackTable TpcChain::track(Stream& stream, Input<Hits> const& input) const {
  tpc::Model const& model = setup_.model;
  Phases phases("sagitta::tpc");

  phases.begin("index");
  tpc::Legs legs{index_points(stream, input.hits, input.first_event, model)};
  refer_to(legs, input.hits);
  legs.needs_exact_points = OfClusters<Hits> && model.distortion.is_map();

  phases.begin("segments");
  legs.segments = find_segments(stream, legs.points, setup_);

  phases.begin("merge");
  auto ends = fit_segments(stream, legs.segments, legs.points, model);
  legs.links = link_segments(stream, legs.segments, ends, legs.points, model);
  mend_segments(stream, legs.segments, ends, legs.links, legs.points, model);
  legs.points.drop_grid();
  legs.segments.claims = {};
  auto chains = build_chains(stream, legs, ends, model);

  phases.begin("final_fit");
  auto fits =
      start_final_fits(stream, chains, legs.segments, ends, legs.links, model, legs.of_track);
  auto exact = run_final_fits(stream, fits, legs, legs.needs_exact_points, model);
  part_at_kinks(stream, chains, fits, legs, exact, model);
  exact = {};
  auto tracks = finish_tracks(stream, chains, fits, legs, model);

  phases.begin("extend");
  matching::Surroundings around(stream, input.matching, around_, input.first_event);
  auto const matched = extend_tracks(stream, tracks, legs, around, model);
  auto const gains = input.gains_applied ? std::span<float const>() : setup_.gains;
  Buffer<Keyed> order;
  if (identifies_ && input.with_dedx) {
    phases.begin("identify");
    TrackTable first = write_tracks(stream, tracks, chains, legs, model, order);
    measure_dedx(stream, first, tracks, order, legs, gains, model);
    choose_masses(stream, tracks, order, first, model);
    fit_with_masses(stream, tracks, tracks, legs, around, matched, {}, model);
  }
  follow_beam_line(stream, tracks, vertices_.model);

  VertexTable vertices;
  if (!model.is_continuous) {
    phases.begin("vertices");
    vertices = find_vertices(stream, tracks, legs.points.events, vertices_.model);
  }

  phases.begin("write");
  TrackTable table = write_tracks(stream, tracks, chains, legs, model, order);
  table.rejected_hits = std::move(legs.points.rejected);
  around.write(stream, matched, order, table);
  table.vertices = std::move(vertices);
  find_v0s(stream, tracks, order, table, vertices_.model);
  if (wants_residuals_) {
    phases.begin("residuals");
    write_residuals(stream, tracks, order, legs, table, model, around.model());
  }

  if (input.await_charges) {
    input.await_charges(table);
  }
  if (input.with_dedx) {
    phases.begin("energy_loss");
    measure_dedx(stream, table, tracks, order, legs, gains, model);
  }
  return table;
}

template <class Hits>
TrackTable TpcChain::refit(Stream& stream, Input<Hits> const& input, StoredTracks const& stored,
                           Refit const& options) const {
  tpc::Model const& model = setup_.model;
  Phases phases("sagitta::tpc_refit");

  phases.begin("index");
  auto tracks = stream.upload<FittedTrack>(stored.tracks);
  tpc::Legs legs = legs_of(stream, input.hits, stored, tracks, model);
  if (!options.from_state) {
    guess_from_hits(stream, tracks, legs, model);
  }
  matching::Surroundings around(stream, input.matching, around_, input.first_event);

  phases.begin("final_fit");
  auto const starts = identifies_ ? copy_of(stream, tracks) : Buffer<FittedTrack>{};
  refit_tracks(stream, tracks, legs, around, stored.matched, options, model);
  Buffer<Keyed> order;
  if (identifies_) {
    phases.begin("identify");
    TrackTable first = write_refitted(stream, tracks, stored, true, order);
    measure_dedx(stream, first, tracks, order, legs, setup_.gains, model);
    choose_masses(stream, tracks, order, first, model);
    fit_with_masses(stream, tracks, starts, legs, around, stored.matched, options, model);
  }
  follow_beam_line(stream, tracks, vertices_.model);

  phases.begin("write");
  TrackTable table = write_refitted(stream, tracks, stored, model.bend != 0, order);
  if (wants_residuals_) {
    phases.begin("residuals");
    write_residuals(stream, tracks, order, legs, table, model, around.model());
  }

  phases.begin("energy_loss");
  measure_dedx(stream, table, tracks, order, legs, setup_.gains, model);
  return table;
}

template TrackTable TpcChain::track(Stream&, Input<TpcClusters> const&) const;
template TrackTable TpcChain::track(Stream&, Input<SpacePoints> const&) const;
template TrackTable TpcChain::refit(Stream&, Input<TpcClusters> const&, StoredTracks const&,
                                    Refit const&) const;
template TrackTable TpcChain::refit(Stream&, Input<SpacePoints> const&, StoredTracks const&,
                                    Refit const&) const;

}  // namespace sagitta::SAGITTA_BACKEND
