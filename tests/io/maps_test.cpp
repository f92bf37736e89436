#include <cmath>

#include "io/hdf5/hdf5.hpp"
#include "sagitta/io/config.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

class Maps : public testing::Test {
 protected:
  ChannelMap channels(std::string const& text) {
    return load_channel_map(folder.write("map.csv", text), alice.tpc);
  }

  template <class Fill>
  std::string written(Fill const& fill) {
    hdf5::Writer file(folder / "map.h5");
    fill(file);
    file.close();
    return folder / "map.h5";
  }

  Scratch folder;
  Detector alice = load_detector("alice-tpc");
};

TEST_F(Maps, AChannelMapIsReadAsSpreadsheetsWriteIt) {
  ChannelMap const expected{{0, 1, 0, 2, 3}, {17, 4, 1, 14, 79}};
  for (char const* const text :
       {"row,pad,region,endpoint,fec,channel\n0,1,0,0,2,3\n17,4,1,3,14,79",
        "\xEF\xBB\xBFMy map\r\n\r\n\"Channel\";FEC;Region;Pad;Row\r\n3;2;0;1;0\r\n# "
        "note\r\n79;14;1;4.0;17\r\n;;;;\r\n",
        "row  pad region fec channel\n 0  1 0 2 3\n17 4 1 14 79\n"}) {
    EXPECT_EQ(channels(text), expected) << text;
  }
}

TEST_F(Maps, AWrongChannelMapIsRefusedWithItsPlace) {
  auto const refused = [&](std::string const& rows, std::string const& message) {
    EXPECT_THAT([&] { channels("row,pad,region,fec,channel\n" + rows); },
                throws<ConfigError>(message));
  };
  refused("", "has no pads");
  refused("0,1,0,2,3\n0,x,0,2,4", "line 3: pad is 'x'");
  refused("0,1,0,2", "line 2 has 4 cells");
  refused("0,66,0,2,3", "no pad of the detector");
  refused("0,1,0,15,3", "no channel");
  refused("0,1,0,2,3\n0,2,0,2,3", "shares its channel");
  EXPECT_THAT([&] { channels("row,pad\n0,1"); }, throws<ConfigError>("no line names the columns"));
}

TEST_F(Maps, ACalibrationHasGainsAndDeadPads) {
  std::vector<float> gains(std::size_t{36} * 14560, 1.5F);
  std::vector<int> pad{3};
  auto const load = [&] {
    return load_calibration(written([&](hdf5::Writer& file) {
                              file.append("/pad_gain", gains, 14560);
                              file.append("/dead_pads/sector", std::vector{2});
                              file.append("/dead_pads/row", std::vector{1});
                              file.append("/dead_pads/pad", pad);
                            }),
                            alice);
  };
  std::vector<float> expected = gains;
  expected[2 * 14560 + 66 + 3] = 0;
  EXPECT_TRUE(load().pad_gain == expected);
  gains[14560 + 5] = INFINITY;
  EXPECT_THAT(load, throws<InputError>("sector 1, row 0, pad 5 is inf"));
  pad = {66};
  EXPECT_THAT(load, throws<InputError>("row 0 of /dead_pads"));
  gains.resize(14560);
  EXPECT_THAT(load, throws<InputError>("must have (36, 14560)"));
}

}  // namespace
}  // namespace sagitta::test
