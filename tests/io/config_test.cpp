#include "sagitta/io/config.hpp"

#include <numeric>
#include <regex>

#include "core/tables/sources.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

TEST(DetectorFile, ThePresetsDescribeAlice) {
  TpcGeometry const run3 = load_detector("alice-tpc").tpc;
  ASSERT_EQ(run3.rows.size(), 152U);
  EXPECT_EQ(std::accumulate(run3.rows.begin(), run3.rows.end(), 0,
                            [](int sum, PadRow const& row) { return sum + row.pads; }),
            14560);
  EXPECT_FLOAT_EQ(run3.rows.back().x, 245.65F);
  EXPECT_TRUE(run3.takes_clusters());
  TpcGeometry const run1 = load_detector("alice-tpc-run1").tpc;
  EXPECT_EQ(run1.rows.size(), 159U);
  EXPECT_FALSE(run1.takes_clusters());
}

TEST(DetectorFile, IsReadFromAPathWithItsOptionalKeys) {
  Scratch folder;
  std::string const toml =
      std::string(other_tpc) + "[resolution]\nfloor_y = 0.1\n[gas]\nradiation_length = 11000\n";
  Detector const detector = load_detector(folder.write("mine.toml", toml));
  EXPECT_EQ(detector.name, "mine");
  EXPECT_EQ(detector.toml, toml);
  EXPECT_EQ(detector.tpc.rows.at(31), (PadRow{82, 2, 0, 0}));
  EXPECT_EQ(detector.tpc.resolution.floor_y, 0.1F);
  EXPECT_EQ(detector.tpc.gas.radiation_length, 11000);
}

TEST(DetectorFile, AMistakeIsNamed) {
  auto const with = [](std::string const& old_text, std::string const& new_text) {
    std::string toml = other_tpc;
    toml.replace(toml.find(old_text), old_text.size(), new_text);
    return [toml] { parse_detector(toml, "mine.toml"); };
  };
  EXPECT_THAT(with("sectors = 12", ""),
              throws<ConfigError>("mine.toml: the key 'sectors' is missing"));
  EXPECT_THAT(with("= 12", "= 12.5"),
              throws<ConfigError>("line 3: sectors must be a whole number"));
  EXPECT_THAT(with("= 12", "= 12\ndead_egde = 1"),
              throws<ConfigError>("the nearest is 'dead_edge'"));
  EXPECT_THAT(with("= 12", "= "), throws<ConfigError>("mine.toml: line 3"));
  EXPECT_THAT(with("150.0", "-150"), throws<ConfigError>("line 5: half_length is -150"));
  EXPECT_THAT(with("80.0", "60"), throws<ConfigError>("line 8: row 30 is at 60 cm"));
  EXPECT_THAT(with("count = 42", "count = 42, pads = [1]"),
              throws<ConfigError>("1 values for 42 rows"));
  EXPECT_THAT([] { load_detector("alice"); },
              throws<ConfigError>("presets alice-tpc, alice-tpc-run1"));
  EXPECT_THAT([] { load_detector("absent.toml"); },
              throws<ConfigError>("absent.toml: cannot be read"));
}

TEST(DetectorFile, IsReadAsPeopleTypeIt) {
  std::string const typed = std::regex_replace(
      std::regex_replace(other_tpc, std::regex("\n"), "\r\n"), std::regex(R"(\.0)"), "");
  EXPECT_EQ(parse_detector("\xEF\xBB\xBF" + typed, "typed").tpc,
            parse_detector(other_tpc, "clean").tpc);
}

TEST(DetectorFile, DescribesSilicon) {
  auto const with = [](std::string const& last_layer, std::string const& more = "") {
    return parse_detector(
               "kind = 'silicon'\nthickness = 0.01\nlayers = [{radius = 3, half_length = 9}, "
               "{radius = 5, half_length = 9, thickness = 0.5}, {" +
                   last_layer + "}]\n" + more,
               "mine")
        .silicon;
  };
  std::string const disk = "z = -20, inner_radius = 1, outer_radius = 6";
  SiliconGeometry const silicon = with(disk, "pairs = [[0, 2]]");
  EXPECT_EQ(silicon.layers.at(1), (Layer{.position = 5, .low = -9, .high = 9, .thickness = 0.5F}));
  EXPECT_EQ(silicon.layers.at(2),
            (Layer{.is_barrel = false, .position = -20, .low = 1, .high = 6, .thickness = 0.01F}));
  EXPECT_EQ(silicon.pairs.at(0), (std::array{0, 2}));
  EXPECT_THAT([&] { with("half_length = 2"); },
              throws<ConfigError>("line 3: a barrel needs layers[2].radius"));
  EXPECT_THAT([&] { with("z = 9, inner_radius = 6, outer_radius = 1"); },
              throws<ConfigError>("layers[2].outer_radius is 1"));
  EXPECT_THAT([&] { with(disk, "pairs = [[0, 3]]"); },
              throws<ConfigError>("a layer in pairs is 3"));
  EXPECT_EQ(load_detector("cms-pixel").silicon.layers.size(), 10U);
  EXPECT_EQ(load_detector("trackml-pixel").silicon.layers.at(17).position, -150);
}

TEST(SettingsFile, ReadsWhatItWritesAndTables) {
  Scratch folder;
  Settings const changed{.min_pt = 0.123F, .strict = true, .tpc = {.min_hits = 33}};
  EXPECT_EQ(to_toml(load_settings(folder.write("a.toml", to_toml(changed)))), to_toml(changed));
  EXPECT_EQ(load_settings(folder.write("b.toml", "[tpc]\nmerge_gap = 2")).tpc.merge_gap, 2);
  EXPECT_THAT(
      [&] { load_settings(folder.write("c.toml", "minpt = 1")); },
      throws<ConfigError>("c.toml: line 1: unknown setting 'minpt'; the nearest is 'min_pt'"));
}

TEST(PoliciesFile, ReadsWhatItWrites) {
  Scratch folder;
  Policies const policies{1000, {{"sagitta::tpc::fit", {.team_size = 64, .chunk_size = 2}}}};
  EXPECT_EQ(load_policies(folder.write("a.toml", to_toml(policies))), policies);
  EXPECT_THAT([&] { load_policies(folder.write("b.toml", "[kernels.fit]\nchunk = 1")); },
              throws<ConfigError>("the nearest is 'kernels.fit.chunk_size'"));
}

TEST(DetectorText, ReadsBackToTheSameDetector) {
  std::vector<Detector> all;
  for (std::string const& name : detector_presets()) {
    all.push_back(load_detector(name));
  }
  for (auto const& file : std::filesystem::directory_iterator(SAGITTA_EXAMPLES "/detectors")) {
    all.push_back(load_detector(file.path().string()));
  }
  all.push_back(parse_detector(R"(
    base = "alice-barrel"
    material_scale = 1.25
    mip_dedx = 48.5
    dead = [{ sectors = 4 }]
    sector_shifts = [{ sector = 20, shift = [0.1, 0, -0.2], turn_deg = 0.01 }]
    beam = { x = 0.1, y = -0.2, z = 3, sigma_z = 4, slope_x = 1e-4 })",
                               "a"));
  all.push_back(parse_detector(R"(
    kind = "silicon"
    layers = [{ radius = 4, half_length = 40, shift = [0.01, 0.02, 0.03] },
              { radius = 30, half_length = 80, strip_length = 10, stereo_deg = 1.5 },
              { z = 90, inner_radius = 5, outer_radius = 30, mass_per_area = 0.6, depth = 1 }]
    pairs = [[0, 1], [1, 2]]
    dead = [2, { layer = 1, phi_deg = [27, 87] }])",
                               "b"));
  for (Detector const& detector : all) {
    Detector const again = parse_detector(to_toml(detector), "again");
    EXPECT_TRUE(is_same_geometry(again, detector)) << detector.name;
    EXPECT_EQ(std::pair(again.beam, again.beam_sigma_z),
              std::pair(detector.beam, detector.beam_sigma_z));
    EXPECT_LT(std::ranges::count(to_toml(detector), '\n'), 100) << detector.name;
  }
}

}  // namespace
}  // namespace sagitta::test
