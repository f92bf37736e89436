#include "core/geometry/geometry.hpp"

#include <gtest/gtest.h>

#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

TEST(Geometry, APadPlaneTakesPadAndTimeToAPlaceAndBack) {
  Conditions conditions;
  conditions.calibration.drift_per_bin = 0.5F;
  conditions.calibration.time_offset = 4;
  Geometry const geometry = compile(load_detector("alice-tpc"), conditions);
  Chamber const chamber = geometry.chamber.view();
  // Row 0 has 66 pads of 0.416 cm, and each side is 250 cm long.
  for (auto const& [plane, side] : {std::pair(2, 1.0), {20, -1.0}}) {
    LocalPoint const local = chamber.planes[plane].to_local(chamber.rows[0], 42.5F, 104);
    EXPECT_NEAR(local.y, side * 4.16, 1e-5);
    EXPECT_EQ(local.z, side * 200);
    EXPECT_NEAR(chamber.planes[plane].pad_at(chamber.rows[0], local.y), 42.5, 1e-4);
    EXPECT_EQ(chamber.planes[plane].time_of(local.drift), 104);
  }
  EXPECT_EQ(chamber.planes[35].left, 18);
  EXPECT_EQ(chamber.planes[0].right, 17);
}

TEST(Geometry, AClusterIsValidUpToAPadBeyondItsRowAndADriftTimeLate) {
  ChamberTable const table(load_detector("alice-tpc").tpc);
  Chamber const chamber = table.view();
  EXPECT_TRUE(chamber.is_valid_cluster(35, 0, 66, 1000));
  EXPECT_FALSE(chamber.is_valid_cluster(35, 0, 66.1F, 1000));
  EXPECT_FALSE(chamber.is_valid_cluster(35, 0, 66, 1020));
  EXPECT_FALSE(chamber.is_valid_cluster(36, 0, 66, 1000));
  EXPECT_FALSE(chamber.is_valid_cluster(35, 152, 66, 1000));
  EXPECT_FALSE(chamber.is_valid_cluster(35, 0, NAN, 1000));
}

TEST(Geometry, ASpacePointIsValidInTheLayerThatItStatesOrInTheNearest) {
  Detector detector;
  detector.kind = DetectorKind::silicon;
  detector.silicon.layers = {
      {.is_barrel = true, .position = 5, .low = -20, .high = 20, .depth = 0.5F},
      {.is_barrel = false, .position = 40, .low = 3, .high = 15, .depth = 2}};
  auto const sensors = compile(detector).silicon.sensors;
  EXPECT_EQ(valid_layer(sensors, no_layer, 6.4F, 0), 0);
  EXPECT_EQ(valid_layer(sensors, no_layer, 6.6F, 0), no_layer);
  EXPECT_EQ(valid_layer(sensors, no_layer, 10, 42.9F), 1);
  EXPECT_EQ(valid_layer(sensors, 0, 10, 42.9F), no_layer);
  EXPECT_EQ(valid_layer(sensors, 2, 5, 0), no_layer);
  EXPECT_EQ(valid_layer(sensors, 0, 5, NAN), no_layer);
}

}  // namespace
}  // namespace sagitta
