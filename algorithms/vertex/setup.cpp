// What vertices are looked for with, and how tracks are made ready for that.
#include <algorithm>

#include "algorithms/vertex/vertices.hpp"
#include "core/track/swing.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {
namespace {

/// The gas of a ring of sectors, as a few thin cylinders.
void add_gas(Geometry const& geometry, std::vector<Surface>& cylinders) {
  constexpr int shells = 4;
  Chamber const chamber = geometry.chamber.view();
  if (!geometry.has_chamber || !chamber.has_sectors()) {
    return;
  }
  float const thickness = (chamber.rows.back().x - chamber.inner_radius) / shells;
  for (int shell = 0; shell < shells; ++shell) {
    cylinders.push_back(
        Surface::of({.position = chamber.inner_radius + (to_float(shell) + 0.5F) * thickness,
                     .low = chamber.low_z,
                     .high = chamber.high_z,
                     .thickness = thickness,
                     .radiation_length = geometry.gas.radiation_length,
                     .density = geometry.gas.mip_loss / loss_per_gram}));
  }
}

struct FollowBeamLine {
  static constexpr char const* label = "sagitta::vertex::follow_beam_line";
  BeamSpot beam;
  float bend;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    auto& t = tracks[i].perigee;
    float const k = t.p[par_qpt] * bend;
    auto const slope =
        turn_between<float>(direction_of(t.p[par_sin]), {beam.slope_x, beam.slope_y});
    // Where along z the track meets the line. One that runs beside it has no such place.
    float const rise = (t.p[par_z] - beam.z) / max(1 - t.p[par_tgl] * slope.cos, 0.5F);
    float const ahead = slope.cos * rise;
    t.p[par_y] += 0.5F * k * square(ahead) - slope.sin * rise;
    t.p[par_z] += t.p[par_tgl] * ahead;
    t.p[par_sin] = wrapped(t.p[par_sin] + k * ahead);
    shear<par_y, par_sin>(t, ahead);
    shear<par_z, par_tgl>(t, ahead);
  }
};

struct WriteNumbers {
  static constexpr char const* label = "sagitta::vertex::write_numbers";
  ConstView<FittedTrack> tracks;
  View<std::int32_t> vertex;
  SAGITTA_INLINE void operator()(int i) const { vertex[i] = tracks[i].vertex; }
};

}  // namespace

Setup::Setup(Stream& stream, Geometry const& geometry, Field const& field, Settings const& settings)
    : tables(stream) {
  std::vector<Surface> cylinders;
  std::vector<Surface> disks;
  auto const add = [&](Surface const& surface) {
    if (surface.matter.lengths > 0) {
      (surface.is_cylinder() ? cylinders : disks).push_back(surface);
    }
  };
  std::ranges::for_each(geometry.passive, add);
  geometry.for_each_sensor([&](Sensor const& sensor, Source const*, int) { add(sensor); });
  add_gas(geometry, cylinders);
  std::ranges::stable_sort(cylinders, {}, &Surface::position);
  model = {.beam = geometry.beam,
           .navigator = {.field = field,
                         .cylinders = tables(cylinders),
                         .disks = tables(disks),
                         .mass2 = square(settings.mass),
                         .least_qpt2 = least_qpt2_in(field.bend)},
           .cuts = settings.pixel,
           .v0 = settings.v0,
           .wants_v0s = settings.v0s};
}

void follow_beam_line(Stream& stream, Buffer<FittedTrack>& tracks, Model const& model) {
  if (model.beam.is_tilted()) {
    launch(stream, tracks.count(), FollowBeamLine{model.beam, model.navigator.field.bend, tracks});
  }
}

TrackTable find_anew(Stream& stream, StoredTracks const& stored, Model const& model) {
  auto tracks = stream.upload<FittedTrack>(stored.tracks);
  TrackTable table;
  table.offsets = stream.upload<int>(stored.offsets);
  table.vertices = find_vertices(stream, tracks, table.offsets.count() - 1, model);
  table.columns.vertex = stream.buffer<std::int32_t>(tracks.size());
  launch(stream, tracks.count(), WriteNumbers{tracks, table.columns.vertex});
  find_v0s(stream, tracks, as_they_are(stream, tracks.count()), table, model);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
