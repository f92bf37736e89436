#include "command.hpp"
#include "core/support/text.hpp"
#include "io/events/table_io.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::test {
namespace {

using testing::HasSubstr;

class RawCommand : public Command {
 protected:
  void SetUp() override {
    ASSERT_EQ(run("simulate -o digits.h5 --events 6 --digits"), 0) << errors();
  }

  [[nodiscard]] Clusters clusters(std::string const& name) const {
    EventFile const file(folder / name);
    HitTable hits;
    file.read({0, file.events()}, hits);
    return static_cast<Clusters const&>(hits);
  }

  /// The plain map, with the channels of each card turned by `shift`.
  void write_map(std::string const& name, int shift) {
    std::string csv = "row,pad,region,fec,channel\n";
    for (PadChannel const& at : plain_channel_map(load_detector("alice-tpc").tpc)) {
      csv += text(at.row, ",", at.pad, ",", at.region, ",", at.fec, ",", (at.channel + shift) % 80,
                  "\n");
    }
    folder.write(name, csv);
  }
};

TEST_F(RawCommand, GoesFromPagesToScoredTracks) {
  ASSERT_EQ(run("encode digits.h5 -o pages.h5 --format dense"), 0) << errors();
  ASSERT_EQ(run("reconstruct pages.h5 -o tracks.h5"), 0) << errors();
  ASSERT_EQ(run("evaluate pages.h5 tracks.h5"), 0) << errors();
  EXPECT_THAT(output(), testing::ContainsRegex("primary +[0-9]+ +(100|9[7-9])\\."));

  ASSERT_EQ(run("decode pages.h5 -o again.h5 --report report.json"), 0) << errors();
  ASSERT_EQ(run("reconstruct again.h5 -o clusters.h5 --set stop_after=clusters"), 0) << errors();
  EXPECT_FALSE(hdf5::Reader(folder / "clusters.h5").has("/tracks"));
  EXPECT_TRUE(clusters("clusters.h5") == clusters("tracks.h5"));
  ASSERT_EQ(run("reconstruct clusters.h5 -o later.h5"), 0) << errors();
  EXPECT_TRUE(tracks("later.h5", {0, 6}) == tracks("tracks.h5", {0, 6}));

  expect_refused("reconstruct clusters.h5 -o x.h5 --set stop_after=clusters",
                 "is for digits or pages");
  expect_refused("reconstruct clusters.h5 pages.h5 -o x.h5", "cannot go into one output");
  expect_refused("decode digits.h5 -o x.h5", "has no /tpc_pages");
}

TEST_F(RawCommand, NeverDecodesWithTheWrongMap) {
  write_map("own.csv", 1);
  write_map("other.csv", 2);
  ASSERT_EQ(run("encode digits.h5 -o pages.h5 --format link --channel-map own.csv"), 0) << errors();
  expect_refused("decode pages.h5 -o x.h5", "--channel-map");
  expect_refused("reconstruct pages.h5 -o x.h5 --channel-map other.csv", "another channel map");
  ASSERT_EQ(run("reconstruct pages.h5 -o own.h5 --channel-map own.csv"), 0) << errors();

  ASSERT_EQ(run("encode digits.h5 -o plain.h5 --format link"), 0) << errors();
  ASSERT_EQ(run("reconstruct plain.h5 -o tracks.h5 --channel-map other.csv"), 0) << errors();
  EXPECT_THAT(errors(), HasSubstr("--channel-map is not used"));
  EXPECT_TRUE(clusters("tracks.h5") == clusters("own.h5"));
  EXPECT_EQ(run("evaluate pages.h5 tracks.h5"), 0) << errors();
}

TEST_F(RawCommand, ReportsADamagedPageAndGoesOn) {
  ASSERT_EQ(run("encode digits.h5 -o pages.h5 --format row12"), 0) << errors();
  {
    EventFile const file(folder / "pages.h5");
    EventData data;
    file.read({0, file.events()}, data);
    data.pages.pages[page_bytes * data.pages.offsets[2] + 1] = 0;
    ConvertedFile damaged(folder / "damaged.h5", file, {page_table});
    write_table(damaged.file(), page_table, data.pages.view());
    damaged.commit();
  }
  for (std::string const command : {"decode", "reconstruct"}) {
    ASSERT_EQ(run(command + " damaged.h5 -o out.h5"), 0) << errors();
    EXPECT_THAT(errors(), HasSubstr("event 2, sector 0, endpoint 0, orbit 0: a page's header"));
    EXPECT_THAT(hdf5::Reader(folder / "out.h5").offsets("/page_faults/offsets", 1),
                testing::ElementsAre(0, 0, 0, 1, 1, 1, 1));
    expect_refused(command + " damaged.h5 -o out.h5 --strict", "event 2, sector 0");
  }
}

}  // namespace
}  // namespace sagitta::test
