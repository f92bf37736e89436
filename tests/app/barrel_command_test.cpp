#include <nlohmann/json.hpp>

#include "command.hpp"

namespace sagitta::test {
namespace {

using nlohmann::json;

class BarrelCommand : public Command {
 protected:
  void SetUp() override {}

  json score(std::string const& arguments) {
    EXPECT_EQ(run(arguments + " -o tracks.h5"), 0) << errors();
    EXPECT_EQ(run("evaluate events.h5 tracks.h5 --json"), 0) << errors();
    return json::parse(output());
  }
};

TEST_F(BarrelCommand, TheMapsOfASimulationAreUsedFromItsFile) {
  ASSERT_EQ(run("simulate -o events.h5 --detector alice-barrel --events 4 --dn-deta 200 "
                "--vary-field 0.05 --distort 3 --vary-gain 0.3"),
            0)
      << errors();
  json const figures = score("reconstruct events.h5");
  EXPECT_GT(figures["its"]["efficiency"], 0.93);
  EXPECT_LT(figures["trd"]["wrong_rate"], 0.05);
  EXPECT_LT(figures["dedx_resolution"], 0.045);
  EXPECT_LT(figures["pull_widths"]["q_over_pt"], 1.25);
  Tracks const own = tracks("tracks.h5", {0, 4});
  score("reconstruct events.h5 --field-map events.h5 --calibration events.h5");
  EXPECT_TRUE(tracks("tracks.h5", {0, 4}) == own);
  ASSERT_EQ(run("evaluate events.h5 tracks.h5"), 0);
  EXPECT_THAT(output(), testing::HasSubstr("wrong rate"));

  ASSERT_EQ(run("simulate -o small.h5 --events 0 --vary-field 0.05"), 0);
  expect_refused("reconstruct events.h5 -o tracks.h5 --field-map small.h5",
                 "small.h5: the field map has r from 0 to 249");
}

TEST_F(BarrelCommand, RefitPutsAWrongFieldRight) {
  for (std::string const kind : {"", "--digits"}) {
    ASSERT_EQ(run("simulate -o events.h5 --events 3 --dn-deta 100 " + kind), 0) << errors();
    ASSERT_EQ(run("reconstruct events.h5 -o wrong.h5 --bz 0.4"), 0) << errors();
    json const figures = score("refit events.h5 wrong.h5 --bz 0.5");
    EXPECT_GT(figures["primary"]["efficiency"], 0.97);
    EXPECT_NEAR(figures["pt_bias"], 0, 0.004);
  }
}

TEST_F(BarrelCommand, RefitTakesTheTracksOfARangeOfEvents) {
  ASSERT_EQ(run("simulate -o events.h5 --detector alice-barrel --events 5"), 0) << errors();
  ASSERT_EQ(run("reconstruct events.h5 -o all.h5"), 0);
  ASSERT_EQ(run("reconstruct events.h5 -o some.h5 --events 2:4"), 0);
  ASSERT_EQ(run("refit events.h5 all.h5 -o all2.h5 --outwards"), 0) << errors();
  ASSERT_EQ(run("refit events.h5 some.h5 -o some2.h5 --outwards"), 0) << errors();
  EXPECT_TRUE(tracks("some2.h5", {0, 2}) == tracks("all2.h5", {2, 4}));
  ASSERT_EQ(run("reconstruct events.h5 events.h5 -o twice.h5"), 0);
  expect_refused("refit events.h5 twice.h5 -o new.h5", "no range of the 5");
  expect_refused("refit events.h5 all.h5 -o all.h5", "would destroy");
}

}  // namespace
}  // namespace sagitta::test
