// A caller of the release b1d66ff, which gives members by position. It names every member that was
// public then, so that one which is moved, renamed or retyped fails here. Never adapt it to a
// change.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"

namespace {

using namespace sagitta;

/// Members lie in memory in the order in which a caller gives them.
template <class... Members>
void expect_in_order(Members const&... members) {
  std::array<void const*, sizeof...(Members)> const places{&members...};
  EXPECT_TRUE(std::is_sorted(places.begin(), places.end(), std::less<>()));
}

TEST(ReleasedInterface, GeometryKeepsItsMembersInOrder) {
  PadRow const row{85, 0.75F, 66, 0.4F};
  EXPECT_EQ(std::tuple(row.x, row.height, row.pads, row.pad_width),
            std::tuple(85.F, 0.75F, 66, 0.4F));
  Resolution const r{1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ((std::vector{r.floor_y, r.floor_z, r.diffusion_y, r.diffusion_z, r.electrons_per_cm,
                         r.response_y, r.response_z, r.alignment}),
            (std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}));
  TpcGeometry const tpc{18, 10, 250, 0.5F, 2, {row}, r, Gas{3, 4}, {DeadRegion{{1, 2}, {0, 0}}}};
  EXPECT_EQ(std::tuple(tpc.sectors, tpc.first_sector_deg, tpc.half_length, tpc.drift_per_bin,
                       tpc.dead_edge, tpc.gas.radiation_length, tpc.gas.mip_loss),
            std::tuple(18, 10.F, 250.F, 0.5F, 2.F, 3.F, 4.F));
  EXPECT_TRUE(tpc.takes_clusters() && tpc.is_dead(2, 0) && !tpc.is_dead(0, 1));
  EXPECT_EQ(tpc.first_pads(), (std::vector{0, 66}));
  EXPECT_NEAR(tpc.sector_azimuth(4), std::acos(0.0), 1e-12);
  EXPECT_FLOAT_EQ(tpc.live_half_width(row), 13);

  Layer const layer{false, 1, 2, 3, 4, 5, 6, 7, true};
  EXPECT_EQ(std::tuple(layer.is_barrel, layer.position, layer.low, layer.high, layer.depth,
                       layer.sigma_u, layer.sigma_v, layer.thickness, layer.dead),
            std::tuple(false, 1.F, 2.F, 3.F, 4.F, 5.F, 6.F, 7.F, true));
  Material const wall{true, 1, 2, 3, 4, 5, 6};
  EXPECT_EQ(std::tuple(wall.is_cylinder, wall.position, wall.low, wall.high, wall.thickness,
                       wall.radiation_length, wall.density),
            std::tuple(true, 1.F, 2.F, 3.F, 4.F, 5.F, 6.F));
  EXPECT_EQ(layer.material(), (Material{false, 1, 2, 3, 7 * 9.37F, 9.37F, 2.33F}));

  Detector const d{"name",
                   "text",
                   DetectorKind::silicon,
                   tpc,
                   SiliconGeometry{{layer}, {{0, 1}}},
                   5,
                   {wall},
                   ItsGeometry{{}, 2},
                   TrdGeometry{{}, 6, 7, 8, 9}};
  EXPECT_EQ(std::tuple(d.name, d.toml, d.beam_sigma_z, d.its.time_error, d.trd.sectors,
                       d.trd.first_sector_deg, d.trd.sigma_slope, d.trd.time_error),
            std::tuple("name", "text", 5.F, 2.F, 6, 7.F, 8.F, 9.F));
  EXPECT_EQ(d.all_material(), d.material);
  Extent const extent = d.extent();
  EXPECT_EQ(std::tuple(extent.radius, extent.low_z, extent.high_z), std::tuple(3.F, 0.F, 1.F));
  expect_in_order(extent.radius, extent.low_z, extent.high_z);
  EXPECT_THROW(d.validate(), ConfigError);
  EXPECT_EQ(max_stations, 12);
}

TEST(ReleasedInterface, ConditionsAndOptionsKeepTheirMembersInOrder) {
  Conditions const c{1,
                     Readout::continuous,
                     2,
                     3,
                     4,
                     Calibration{{5}, 6, 7, DistortionMap{2, Axis{0, 9, 3}, {1}, {2}, {3}}},
                     FieldMap{{0, 1, 2}, {3, 4, 5}, {6}, {7}}};
  DistortionMap const& map = c.calibration.distortion;
  EXPECT_EQ((std::vector{c.bz, c.beam_x, c.beam_y, c.beam_sigma_z.value_or(0),
                         c.calibration.pad_gain[0], c.calibration.drift_per_bin.value_or(0),
                         c.calibration.time_offset, map.drift.last, map.dx[0], map.dy[0], map.dz[0],
                         c.field.r.last, c.field.z.first, c.field.br[0], c.field.bz[0]}),
            (std::vector<float>{1, 2, 3, 4, 5, 6, 7, 9, 1, 2, 3, 1, 3, 6, 7}));
  EXPECT_EQ(std::tuple(map.pad_nodes, map.drift.nodes), std::tuple(2, 3));

  Execution const e{
      Backend::serial, 1, 2, Policies{3, {{"k", KernelPolicy{4, 5, 6, 7}}}, 8}, true, {}};
  KernelPolicy const& k = e.policies.kernels.at("k");
  EXPECT_EQ(std::tuple(e.threads, e.memory_limit, e.policies.batch_hits, k.team_size, k.min_blocks,
                       k.chunk_size, k.scratch, e.policies.fragment_bins, e.time_kernels),
            std::tuple(1, 2U, 3, 4, 5, 6, 7, 8, true));
  Usage const u{Backend::hip, 1, 2, 3, {KernelTime{"k", 4, 5}}};
  EXPECT_EQ(std::tuple(u.threads, u.peak_workspace_bytes, u.peak_device_bytes, u.kernels[0].calls,
                       u.kernels[0].seconds),
            std::tuple(1, 2U, 3U, 4U, 5.0));
  EXPECT_EQ(parse_backend(to_string(Backend::cuda)), static_cast<Backend>(2));

  Refit const refit{Refit::Direction::outwards, true, false};
  Compression const compression{true, 2};
  ClusterFilter const filter{{1}, 2, 3};
  EXPECT_EQ(std::tuple(refit.from_state, refit.silicon_only, compression.truncate,
                       compression.drop_below_pt, filter.first_time, filter.end_time),
            std::tuple(true, false, true, 2.F, 2.0, 3.0));
}

TEST(ReleasedInterface, SettingsKeepTheirMembersInOrder) {
  Settings const s{1,
                   2,
                   true,
                   TpcSettings{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
                   PixelSettings{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14},
                   ClusterSettings{1, 2, 3, 4, 5},
                   StopAfter::clusters,
                   DedxSettings{1, 2},
                   MatchingSettings{1, 2, 3, 4, 5}};
  auto const count_from_one = [](auto... values) {
    double next = 0;
    return ((static_cast<double>(values) == ++next) && ...);
  };
  EXPECT_TRUE(count_from_one(s.min_pt, s.mass) && s.strict);
  TpcSettings const& t = s.tpc;
  EXPECT_TRUE(count_from_one(t.min_hits, t.max_missed_rows, t.seed_chi2, t.max_slope_z,
                             t.search_chi2, t.search_margin, t.search_scattering, t.crowding_error,
                             t.crowding_cut, t.min_own_fraction, t.merge_chi2, t.merge_gap,
                             t.outlier_chi2, t.reject_chi2, t.split_error, t.edge_error));
  PixelSettings const& p = s.pixel;
  EXPECT_TRUE(count_from_one(p.min_hits, p.max_skipped_layers, p.max_z0, p.d0_sigma, p.search_chi2,
                             p.search_mass, p.max_chi2, p.min_score, p.hole_penalty,
                             p.max_shared_hits, p.share_penalty, p.vertex_separation, p.vertex_chi2,
                             p.vertex_min_tracks));
  ClusterSettings const& c = s.clusters;
  EXPECT_TRUE(count_from_one(c.min_peak, c.min_charge, c.valley, c.split_share, c.hot_share));
  EXPECT_TRUE(count_from_one(s.dedx.kept_share, s.dedx.threshold));
  MatchingSettings const& m = s.matching;
  EXPECT_TRUE(count_from_one(m.chi2, m.hole_penalty, m.min_score, m.min_its_hits, m.min_trd_hits));

  Settings other = parse_settings(to_toml(Settings{}), "name", {});
  other.set("min_pt", "0.25");
  other.validate();
  auto const info = other.list().front();
  EXPECT_EQ(std::tuple(info.key, info.value), std::tuple("min_pt", "0.25"));
  expect_in_order(info.key, info.value, info.meaning);
}

TEST(ReleasedInterface, TablesKeepTheirColumnsInOrder) {
  TpcClusters const c;
  expect_in_order(c.sector, c.row, c.pad, c.time, c.offsets, c.sigma_pad, c.sigma_time, c.q_max,
                  c.q_tot, c.flags);
  Clusters const o;
  expect_in_order(o.sector, o.row, o.pad, o.time, o.offsets, o.sigma_pad, o.sigma_time, o.q_max,
                  o.q_tot, o.flags);
  MatchingHits const m;
  SpacePoints const& p = m.its;
  expect_in_order(p.x, p.y, p.z, p.layer, p.offsets, p.sigma_u, p.sigma_v, p.q_tot, p.time, p.slope,
                  m.trd);
  TpcDigits const d;
  expect_in_order(d.sector, d.row, d.pad, d.time, d.charge, d.offsets);
  Digits const e;
  expect_in_order(e.sector, e.row, e.pad, e.time, e.charge, e.offsets);
  TpcPages const g;
  expect_in_order(g.pages, g.sector, g.endpoint, g.offsets, g.first_orbit, g.channels);
  Pages const h;
  expect_in_order(h.pages, h.sector, h.endpoint, h.offsets, h.first_orbit);
  Packed const k;
  expect_in_order(k.bytes, k.unit_offsets, k.unit_events, k.offsets);
  RawResult const r;
  expect_in_order(r.clusters, r.tracks, r.log.rejected_digits, r.log.duplicate_digits,
                  r.log.page_faults, r.log.hot_pads);
  Tracks const& t = r.tracks;
  expect_in_order(t.offsets, t.rejected_hits, t.status, t.cut_offsets, t.cut_times, t.hit_offsets,
                  t.hit_index, t.pt, t.eta, t.phi, t.d0, t.z0, t.perigee_covariance, t.charge, t.x,
                  t.alpha, t.state, t.covariance, t.chi2, t.ndf, t.flags, t.t0, t.t0_error,
                  t.vertex, t.vertices.offsets, t.vertices.z, t.vertices.z_error, t.vertices.tracks,
                  t.dedx, t.dedx_max, t.dedx_hits, t.its_offsets, t.trd_offsets, t.its_index,
                  t.trd_index);

  PadChannel const channel{1, 2, 3, 4, 5};
  PageFault const fault{1, 2, 3, 4, PageFault::Cause::spill, 6};
  HotPad const pad{1, 2, 3, 4};
  EncodingLosses const losses{1, 2, 3};
  EXPECT_EQ((std::vector<std::uint64_t>{channel.row, channel.pad, channel.region, channel.fec,
                                        channel.channel, fault.event, fault.sector, fault.endpoint,
                                        fault.orbit, static_cast<std::uint64_t>(fault.cause),
                                        fault.pages, pad.event, pad.sector, pad.row, pad.pad,
                                        losses.rejected, losses.duplicates, losses.clamped}),
            (std::vector<std::uint64_t>{1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 1, 2, 3}));
  EXPECT_FALSE(to_string(fault).empty());

  namespace flag = track_flag;
  EXPECT_EQ(
      (std::vector<int>{flag::looper, flag::crosses_electrode, flag::no_momentum, flag::merged,
                        flag::fit_restarted, flag::at_last_hit, flag::silicon_only,
                        cluster_flag::split_pad, cluster_flag::split_time, cluster_flag::edge,
                        cluster_flag::single, event_status::done, event_status::over_memory_limit,
                        state_size, covariance_size, page_bytes}),
      (std::vector{1, 2, 4, 8, 16, 32, 64, 1, 2, 4, 8, 0, 1, 5, 15, 8192}));
}

TEST(ReleasedInterface, EveryCallTakesAStraightTrackFromDigitsToPackedClusters) {
  Detector const detector = load_detector("alice-tpc");
  Digits digits;
  for (std::size_t row = 0; row < detector.tpc.rows.size(); ++row) {
    for (int const step : {-1, 0, 1}) {
      digits.sector.push_back(0);
      digits.row.push_back(static_cast<std::uint16_t>(row));
      digits.pad.push_back(static_cast<std::uint16_t>(detector.tpc.rows[row].pads / 2 + step));
      digits.time.push_back(200);
      digits.charge.push_back(step == 0 ? 60 : 20);
    }
  }
  digits.offsets.push_back(digits.charge.size());
  ChannelMap const channels = plain_channel_map(detector.tpc);
  Pages pages;
  EXPECT_EQ(encode_pages(digits.view(), detector.tpc, PageFormat::dense, channels, pages, true, 0)
                .rejected,
            0U);
  Execution const execution{built_backends().back()};
  Unpacker unpacker(execution, true);
  Digits decoded;
  RawLog log;
  unpacker.decode(pages.view(channels), detector.tpc, decoded, log, 0);
  EXPECT_EQ(decoded.offsets, digits.offsets);

  Reconstructor reconstructor(detector, Conditions{0.5F}, Settings{}, execution);
  RawResult from_digits;
  RawResult from_pages;
  reconstructor.reconstruct(digits.view(), from_digits, 0, MatchingHits{});
  reconstructor.reconstruct(pages.view(channels), from_pages, 0, MatchingHits{});
  ASSERT_EQ(from_digits.tracks.size(), 1U);
  EXPECT_EQ(from_pages.tracks, from_digits.tracks);

  TpcClusters const clusters = from_digits.clusters.view();
  Tracks tracks = reconstructor.reconstruct(clusters);
  EXPECT_EQ(tracks, from_digits.tracks);
  reconstructor.reconstruct(clusters, tracks, 0);
  reconstructor.reconstruct(clusters, MatchingHits{}, tracks, 0);
  EXPECT_EQ(reconstructor.refit(clusters, MatchingHits{}, tracks, Refit{}).hits(0).size(),
            tracks.hits(0).size());
  Packed packed;
  reconstructor.compress(clusters, packed, Compression{}, &tracks, 0);
  Clusters unpacked;
  unpacker.decompress(packed.bytes, unpacked, ClusterFilter{}, 0);
  EXPECT_EQ(unpacked.size(), detector.tpc.rows.size());

  SpacePoints const none;
  EXPECT_EQ(reconstructor.reconstruct(none).events(), 1U);
  reconstructor.reconstruct(none, tracks, 0);
  reconstructor.reconstruct(none, MatchingHits{}, tracks, 0);
  EXPECT_EQ(reconstructor.refit(none, MatchingHits{}, tracks, Refit{}).size(), 0U);
  EXPECT_GT(reconstructor.batch_hits(), 0U);
  EXPECT_EQ(reconstructor.usage().backend, unpacker.usage().backend);
  EXPECT_FALSE(visible_devices().empty());
}

TEST(ReleasedInterface, LoadersAndErrorsKeepTheirTypes) {
  Detector const detector = parse_detector("base = 'alice-tpc'", "name");
  EXPECT_GE(detector_presets().size(), 5U);
  EXPECT_THROW(load_settings("absent", Settings{}), ConfigError);
  EXPECT_THROW(to_toml(load_policies("absent")), ConfigError);
  EXPECT_THROW(load_channel_map("absent", detector.tpc), Error);
  EXPECT_THROW(load_calibration("absent", detector).validate(detector), Error);
  EXPECT_THROW(load_field_map("absent", detector).validate(detector), Error);
  static_assert(std::is_base_of_v<Error, InputError> && std::is_base_of_v<Error, MachineError> &&
                std::is_base_of_v<std::runtime_error, Error>);
}

}  // namespace
