#include "command.hpp"

#include <nlohmann/json.hpp>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Command, SimulatesReconstructsAndEvaluates) {
  ASSERT_EQ(run("reconstruct events.h5 -o tracks.h5 --threads 2 --repeat 2 --report report.json"),
            0)
      << errors();
  EXPECT_EQ(output(), "");
  json const report = json::parse(folder.read("report.json"));
  EXPECT_EQ(report["backend"], to_string(built_backends().front()));
  EXPECT_EQ(report["events"], 12);
  EXPECT_GT(report["seconds"]["compute"], 0);
  EXPECT_THAT(report["kernels"].dump(), HasSubstr("sagitta::tpc::follow"));

  ASSERT_EQ(run("evaluate events.h5 tracks.h5 --json"), 0) << errors();
  EXPECT_GT(json::parse(output())["primary"]["efficiency"], 0.98);
  EXPECT_EQ(json::parse(output())["tracks"], report["tracks"]);
  ASSERT_EQ(run("evaluate events.h5 tracks.h5"), 0);
  EXPECT_THAT(output(), HasSubstr("fake rate"));
  ASSERT_EQ(run("info tracks.h5"), 0);
  EXPECT_THAT(output(), HasSubstr("rows in 12 events"));
  EXPECT_THAT(output(), HasSubstr("tpc.search_chi2 = "));
}

TEST_F(Command, GivesTheSameTracksInAnyBatchesRangesAndThreads) {
  folder.write("small.toml", "batch_hits = 5000");
  ASSERT_EQ(run("reconstruct events.h5 -o whole.h5 --threads 1"), 0) << errors();
  ASSERT_EQ(run("reconstruct events.h5 events.h5 -o part.h5 --events 10: --threads 4 --policies "
                "small.toml"),
            0)
      << errors();
  EXPECT_TRUE(tracks("part.h5", {2, 14}) == tracks("whole.h5", {0, 12}));
  Column<std::uint64_t> source;
  hdf5::Reader(folder / "part.h5").read("/events/source_event", {0, 3}, source);
  EXPECT_THAT(source, ElementsAre(10, 11, 0));
}

TEST_F(Command, CarriesAUsersDetectorInTheFile) {
  folder.write("other.toml", other_tpc);
  ASSERT_EQ(run("simulate -o other.h5 --detector other.toml --bz 1"), 0) << errors();
  std::filesystem::remove(folder / "other.toml");
  ASSERT_EQ(run("reconstruct other.h5 -o tracks.h5"), 0) << errors();
  ASSERT_EQ(run("evaluate other.h5 tracks.h5 --json"), 0) << errors();
  EXPECT_GT(json::parse(output())["primary"]["efficiency"], 0.97);
}

TEST_F(Command, TakesSiliconFromSimulationToScores) {
  ASSERT_EQ(run("simulate -o pixels.h5 --detector cms-pixel --events 3"), 0) << errors();
  ASSERT_EQ(run("reconstruct pixels.h5 -o tracks.h5 --set pixel.min_hits=3"), 0) << errors();
  ASSERT_EQ(run("evaluate pixels.h5 tracks.h5 --json"), 0) << errors();
  EXPECT_GT(json::parse(output())["triplet"]["efficiency"], 0.97);
  EXPECT_GT(tracks("tracks.h5", {0, 3}).vertices.z.size(), 100U);
}

TEST_F(Command, WritesResidualsV0sAndExtrapolations) {
  folder.write("small.toml", "batch_hits = 500");
  ASSERT_EQ(run("reconstruct events.h5 -o tracks.h5 --residuals --v0s"), 0) << errors();
  ASSERT_EQ(run("reconstruct events.h5 -o again.h5 --residuals --v0s --policies small.toml"), 0);
  Tracks const found = tracks("tracks.h5", {0, 12});
  EXPECT_TRUE(found == tracks("again.h5", {0, 12}));
  EXPECT_EQ(found.track_hits.residual.size(), 2 * found.hit_index.size());
  ASSERT_EQ(run("evaluate events.h5 tracks.h5 --json"), 0) << errors();
  json const figures = json::parse(output());
  EXPECT_NEAR(figures["rows_from_0"]["pull_u"], 1, 0.2);
  EXPECT_GT(figures["vertices"]["efficiency"], 0.9);
  EXPECT_GT(figures["k0s"]["purity"], 0.5);

  ASSERT_EQ(run("extrapolate events.h5 tracks.h5 -o there.h5 --radius 300"), 0) << errors();
  Column<float> x;
  hdf5::Reader(folder / "there.h5").read("/extrapolated/x", {0, found.size()}, x);
  // The chord of a circle is turned by half of what its direction is.
  double const turn = std::asin(0.5 * 300 * 0.0015 * found.charge[0] / found.pt[0]);
  EXPECT_NEAR(x[0], 300 * std::cos(found.phi[0] - turn), 3);
  expect_refused("extrapolate events.h5 tracks.h5 -o there.h5 --radius -3", "position");
  expect_refused("extrapolate events.h5 tracks.h5 -o there.h5", "--radius");
}

TEST_F(Command, WritesAValidFileForNoEvents) {
  ASSERT_EQ(run("simulate -o none.h5 --events 0"), 0) << errors();
  ASSERT_EQ(run("reconstruct none.h5 -o tracks.h5"), 0) << errors();
  EXPECT_EQ(TrackFile(folder / "tracks.h5").events(), 0U);
}

TEST_F(Command, RefusesBadUsageAndLeavesTheOutputAlone) {
  folder.write("tracks.h5", "precious");
  expect_refused("reconstruct events.h5", "--output is required");
  expect_refused("reconstruct absent.h5 -o tracks.h5", "absent.h5: cannot be read");
  expect_refused("reconstruct events.h5 -o ./events.h5", "would destroy events.h5");
  expect_refused("reconstruct events.h5 -o absent/tracks.h5", "cannot be written");
  expect_refused("reconstruct events.h5 -o tracks.h5 --detector star", "unknown detector 'star'");
  expect_refused("reconstruct events.h5 -o tracks.h5 --detector alice-tpc-run1",
                 "space points only");
  expect_refused("reconstruct events.h5 -o tracks.h5 --backend opnmp", "the nearest is 'openmp'");
  expect_refused("reconstruct events.h5 -o tracks.h5 --set minpt=1", "the nearest is 'min_pt'");
  expect_refused("reconstruct events.h5 -o tracks.h5 --events 13:", "12 events");
  expect_refused("reconstruct events.h5 -o tracks.h5 --memory-limit lots", "--memory-limit");
  EXPECT_EQ(folder.read("tracks.h5"), "precious");
  EXPECT_THAT(folder.names(), ElementsAre("err", "events.h5", "out", "tracks.h5"));
}

TEST_F(Command, WarnsOfInvalidHitsOrRefusesThem) {
  Sample sample = Sample().add({}, 2);
  sample.hits.time[sample.hits.offsets[1] + 4] = NAN;
  EventWriter writer(folder / "bad.h5", sample.detector, sample.conditions);
  writer.append(sample.hits, sample.truth);
  writer.commit();
  ASSERT_EQ(run("reconstruct bad.h5 -o tracks.h5"), 0);
  EXPECT_THAT(errors(), HasSubstr("warning: 1 of"));
  EXPECT_THAT(tracks("tracks.h5", {0, 2}).rejected_hits, ElementsAre(0, 1));
  expect_refused("reconstruct bad.h5 -o tracks.h5 --strict",
                 "bad.h5: /tpc_clusters: row 4 of event 1");
}

TEST_F(Command, ReportsAFullDiskAndKeepsTheOldOutput) {
  folder.write("tracks.h5", "precious");
  EXPECT_EQ(run("reconstruct events.h5 -o tracks.h5", "ulimit -f 64 &&"), 1);
  EXPECT_THAT(errors(), HasSubstr("File too large"));
  EXPECT_EQ(folder.read("tracks.h5"), "precious");
  EXPECT_THAT(folder.names(), ElementsAre("err", "events.h5", "out", "tracks.h5"));
}

TEST_F(Command, MarksAnEventThatPassesTheMemoryLimit) {
  ASSERT_EQ(run("simulate -o dense.h5 --events 1 --dn-deta 400"), 0);
  EXPECT_EQ(run("reconstruct dense.h5 events.h5 -o tracks.h5 --memory-limit 3M"), 3);
  EXPECT_THAT(errors(), HasSubstr("dense.h5: event 0"));
  EXPECT_THAT(tracks("tracks.h5", {0, 2}).status, ElementsAre(event_status::over_memory_limit, 0));
}

TEST_F(Command, TunesPoliciesThatChangeNoTrack) {
  ASSERT_EQ(run("tune events.h5 -o tuned.toml --seconds 1 --threads 2"), 0) << errors();
  EXPECT_THAT(folder.read("tuned.toml"), HasSubstr("ms tuned"));
  ASSERT_EQ(run("reconstruct events.h5 -o plain.h5"), 0);
  ASSERT_EQ(run("reconstruct events.h5 -o tuned.h5 --policies tuned.toml"), 0) << errors();
  EXPECT_TRUE(tracks("tuned.h5", {0, 12}) == tracks("plain.h5", {0, 12}));
}

/// Public data, which is not part of the repository.
class SharedData : public Command {
 protected:
  void SetUp() override {
    char const* const path = std::getenv("SAGITTA_DATA");
    if (path == nullptr || !std::filesystem::exists(path)) {
      GTEST_SKIP() << "SAGITTA_DATA does not name the folder of the shared data";
    }
    data_ = std::filesystem::absolute(path);
  }

  json score(std::string const& name, std::string const& flags = "") {
    std::string const events = "'" + (data_ / name).string() + "'";
    EXPECT_EQ(run("reconstruct " + events + " -o tracks.h5 " + flags), 0) << errors();
    EXPECT_EQ(run("evaluate " + events + " tracks.h5 --json"), 0) << errors();
    return json::parse(output());
  }

 private:
  std::filesystem::path data_;
};

TEST_F(SharedData, TheTracksThatAliceFoundInRecordedEventsAreFound) {
  json const figures = score("alice_pp_2010.h5");
  EXPECT_GE(figures["efficiency"], 0.98);
  EXPECT_LE(figures["clone_rate"], 0.03);
  EXPECT_LE(figures["pt_resolution"], 0.016);
}

TEST_F(SharedData, TrackMlParticlesAreFound) {
  json const figures = score("trackml_pixel.h5", "--min-pt 0.3");
  EXPECT_GE(figures["primary"]["efficiency"], 0.985);
  EXPECT_GE(figures["soft"]["efficiency"], 0.97);
  EXPECT_LE(figures["fake_rate"], 0.03);
}

}  // namespace
}  // namespace sagitta::test
