#include "core/simd/math.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace sagitta {
namespace {

TEST(Math, Atan2IsAccurateAllRound) {
  for (int step = -3141; step <= 3141; ++step) {
    float const y = 7 * std::sin(to_float(step) / 1000);
    float const x = 7 * std::cos(to_float(step) / 1000);
    ASSERT_NEAR(atan2(y, x), std::atan2(double{y}, double{x}), 4e-7) << step;
  }
  EXPECT_EQ(atan2(0, 0), 0);
  EXPECT_EQ(atan2(0, -1), pi);
}

TEST(Math, AsinhAndTheSeriesAreAccurate) {
  for (int step = -1000; step <= 1000; ++step) {
    float const a = to_float(step) / 1000;
    ASSERT_NEAR(asinh(50 * a), std::asinh(50.0 * a), 1e-6) << a;
    ASSERT_NEAR(a * sinc(a), std::sin(double{a}), 2e-7) << a;
    ASSERT_NEAR(a / 2 * asinc(a / 2), std::asin(a / 2.0), 1e-5) << a;
  }
}

TEST(Math, SortableKeepsTheOrder) {
  float before = -INFINITY;
  for (float const value : {-1e30F, -2.F, -1e-30F, 0.F, 1e-30F, 1.F, 1e30F}) {
    EXPECT_LT(sortable(before), sortable(value));
    before = value;
  }
}

TEST(Math, TheExponentialIsGoodToAHundredThousandth) {
  for (int step = -790; step <= 790; ++step) {
    float const a = 0.1F * to_float(step);
    EXPECT_NEAR(exp_of(a) / std::exp(double{a}), 1, 1e-5) << a;
    EXPECT_EQ(lane(exp_of(Pack(a)), 1), exp_of(a));
  }
}

TEST(Math, RoundsDownAndClampsNan) {
  EXPECT_EQ(floor_to_int(-0.5F), -1);
  EXPECT_EQ(floor_to_int(-2.F), -2);
  EXPECT_EQ(floor_to_int(2.9F), 2);
  EXPECT_EQ(clamp(NAN, 1.F, 2.F), 1);
  EXPECT_EQ(lane(clamp(Pack(NAN), 1.F, 2.F), 0), 1);
}

TEST(Pack, ReducesOverItsLanes) {
  IntPack const index = Lanes<Pack>::index();
  EXPECT_EQ(lane_bits(index < 3), 0b111U);
  EXPECT_EQ(min_of_lanes(select(index < 3, IntPack(9), index)), 3);
  EXPECT_FALSE(any(index < 0));
  EXPECT_EQ(sum_of_lanes(minus_one_if(index < 3)), -3);
}

TEST(Pack, ShiftsAValueIntoItsFirstLane) {
  IntPack const index = Lanes<Pack>::index();
  EXPECT_FALSE(any(!(shifted_in(9, index + 10) == index + 9)));
}

TEST(Pack, StoresFoursWhereItLoadedThemAndNoFurther) {
  std::array<float, 4 * pack_width> from{};
  std::iota(from.begin(), from.end(), 1.F);
  auto const fours = load_fours<Pack>(from.data(), Lanes<Pack>::index());
  for (std::ptrdiff_t const count : {1, pack_width - 1, pack_width}) {
    decltype(from) to{};
    store_fours(fours, static_cast<int>(count),
                [&](std::ptrdiff_t l) { return to.data() + 4 * l; });
    decltype(from) expected{};
    std::copy_n(from.begin(), 4 * count, expected.begin());
    EXPECT_EQ(to, expected);
  }
}

}  // namespace
}  // namespace sagitta
