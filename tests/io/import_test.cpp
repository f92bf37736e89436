// Text tables as people and their programs write them.
#include <random>

#include "fuzz/targets.hpp"
#include "io/csv/point_import.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/io/config.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using testing::ElementsAre;

Imported parse(std::string const& text, ImportOptions const& options = {}) {
  return parse_points(text, load_detector("alice-tpc-run1"), options);
}

void expect_two_points(std::string const& text, ImportOptions const& options = {}) {
  SCOPED_TRACE(text);
  PointTable const hits = parse(text, options).hits;
  EXPECT_THAT(hits.x, ElementsAre(1.5F, 4));
  EXPECT_THAT(hits.y, ElementsAre(-2, 5));
  EXPECT_THAT(hits.z, ElementsAre(3, 60));
  EXPECT_THAT(hits.offsets, ElementsAre(0, 2));
}

TEST(Import, ReadsEveryDialect) {
  for (char const* const text : {
           "x,y,z\n1.5,-2,3\n4,5,60",
           "Z;X;Y\r\n3;1,5;-2\r\n\r\n6e1;4;+5\r\n;;\r\n",
           "x\ty\tz\tnote\r1.5\t-2\t3\t\r4\t5\t60\ttwo words\r",
           "x\t\ty\t\tz\n1.5\t-2\t\t3\n4 5\t60\n",
           "\xEF\xBB\xBFRun 7, day 2\n# x y z in cm\n  x   y  z\n 1,5 -2  3 # a\n 4 5 0,6D+02\n",
           "# made today\n# x, y, z\n1.5, -2, 3\n% more\n4, 5, 60\n",
           ",\"x\",\"y\",\"z\",\"note\"\n0,\"1,5\",-2,3,\"a, b\"\n1,4,5,60,\n",
           "x,y,z\n1.5,-2,3\nx,y,z\n4,5,60\n",
       }) {
    expect_two_points(text);
  }
}

TEST(Import, TakesUnitsAndOtherNames) {
  expect_two_points("x [mm] y (mm) z_mm\n15 -20 30\n40 50 600\n");
  expect_two_points("x,y,z\n15,-20,30\n40,50,600\n", {.unit = 0.1});
  expect_two_points("x,y,Pos Z,z\n1.5,-2,3,0\n4,5,60,0", {.columns = {{"z", "pos z"}}});
  expect_two_points("z,y,x\n1.5,-2,3\n4,5,60", {.columns = {{"x", "z"}, {"z", "x"}}});
  expect_two_points("a title\n3 1,5 -2\n60 4 5\n",
                    {.columns = {{"x", "2"}, {"y", "3"}, {"z", "1"}}});
}

TEST(Import, GroupsRowsByEvent) {
  Imported const mixed = parse("Event,x,y,z,id\n9,1,0,0,11\n2.0,2,0,0,12\n9,3,0,0,13\n");
  EXPECT_THAT(mixed.event_id, ElementsAre(2, 9));
  EXPECT_THAT(mixed.hits.offsets, ElementsAre(0, 1, 3));
  EXPECT_THAT(mixed.hits.x, ElementsAre(2, 1, 3));
  EXPECT_THAT(mixed.hit_id, ElementsAre(12, 11, 13));
  EXPECT_THAT(parse("event,x,y,z\n").hits.offsets, ElementsAre(0));
  EXPECT_THAT(parse("x,y,z\n").hits.offsets, ElementsAre(0, 0));
}

TEST(Import, FindsTheEventUnderOtherNames) {
  for (std::string const name :
       {"evt_id", "EventNumber", "Event ID", "ievent", "ev", "fEventID", "trigger_no"}) {
    Imported const events = parse(name + ",x,y,z\n5,1,0,0\n-6,2,0,0\n");
    EXPECT_THAT(events.event_id, ElementsAre(5, -6)) << name;
    EXPECT_THAT(events.ignored, ElementsAre()) << name;
  }
  EXPECT_THAT(parse("entry,subentry,x,y,z\n0,0,1,0,0\n1,0,2,0,0\n").event_id, ElementsAre(0, 1));
  Imported const one = parse(",entry,event_weight,x,y,z,volume_id\n0,0,1,1,0,0,7\n1,1,1,2,0,0,8\n");
  EXPECT_THAT(one.hits.offsets, ElementsAre(0, 2));
  EXPECT_THAT(one.ignored, ElementsAre("column 1", "entry", "event_weight", "volume_id"));
  EXPECT_THAT(parse("event,ev,x,y,z\n").ignored, ElementsAre("ev"));
}

TEST(Import, KeepsRunsApart) {
  for (char const* const text : {"run,x,y,z\n1,1,0,0\n2,2,0,0\n2.0,3,0,0\n",
                                 "run_id,event,x,y,z\nA,1,1,0,0\nB,1,2,0,0\nB,1,3,0,0\n",
                                 "run,spill,evt,x,y,z\n1,1,1,1,0,0\n1,2,1,2,0,0\n1,2,1,3,0,0\n"}) {
    EXPECT_THAT(parse(text).hits.offsets, ElementsAre(0, 1, 3)) << text;
  }
}

TEST(Import, KnowsTheExportOfAlice) {
  Imported const event = parse(
      "fDetId;fSubdetId;fV.fX;fV.fY;fV.fZ\n0;90;7.2;0;0\n1;2267;130;0;0\n1;2365;136;0;0\n2;0;300;0;"
      "0");
  EXPECT_THAT(event.its.layer, ElementsAre(1));
  EXPECT_THAT(event.hits.layer, ElementsAre(62, 64));
  EXPECT_EQ(event.left_out, 1U);
}

TEST(Import, NamesWhatIsAmbiguous) {
  for (auto const& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "no line names the columns x, y, z"},
           {"a,b,c\n1,2,3", "line 1 is 'a,b,c'"},
           {"x,y,z,X\n", "line 1: columns 1 and 4 could both be x"},
           {"x [mm],y [cm],z", "line 1: the heading's unit differs"},
           {"x,y,z\n1,5,2,5,3,5", "a decimal comma needs quotes"},
           {"x;y;z\n1.5;2;3\n1,234;2;3", "line 3: x is '1,234', but earlier numbers"},
           {"x;y;z\n1.234,5;2;3", "line 2: x is '1.234,5', but must be a number"},
           {"x,y,z\n\n1,,3", "line 3: y is ''"},
           {"x,y,z\n#DIV/0!,2,3", "line 2: x is '#DIV/0!'"},
           {"x y z q\n1 2 3", "line 2 has 3 cells"},
           {"x,y,z,layer\n1,2,3,-1", "from 0 to 65535"},
           {"x,y,z,event\n1,2,3,1.5", "event is '1.5'"},
           {"x,y,z,evt_no,ievent\n", "evt_no and ievent could both be the event"},
           {"hit_id,x,y,z,volume_id,layer_id\n", "does not suit the detector"}}) {
    EXPECT_THAT([&text = text] { parse(text); }, throws<ConfigError>(message));
  }
  EXPECT_THAT(
      [] {
        parse("x,y,z", {.columns = {{"evnt", "a"}}});
      },
      throws<ConfigError>("the nearest is 'event'"));
  EXPECT_THAT(
      [] {
        parse("1,2,3", {.columns = {{"x", "1"}}});
      },
      throws<ConfigError>("must all be"));
}

/// Returns how many of some seeded mutations of a text `target` accepts.
int accepted_mutations(std::string const& text, std::size_t (*target)(FuzzInput)) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<std::uint8_t> bytes(text.begin(), text.end());
    for (int change = 0; change <= trial % 3; ++change) {
      bytes[random() % bytes.size()] = text[random() % text.size()];
    }
    accepted += target(bytes) > 0 ? 1 : 0;
  }
  return accepted;
}

TEST(Mutations, OfATableAreReadOrRefused) {
  EXPECT_GT(
      accepted_mutations("0# a\nevent;x [mm];y;z;layer\n1;2,5;3;\"4\";5\n2;6;7e1;-8;9\n", fuzz_csv),
      30);
}

TEST(Mutations, OfADetectorAreReadOrRefused) {
  EXPECT_GT(accepted_mutations("kind='tpc'\nsectors=12\nfirst_sector_deg=10\nhalf_length=150\n"
                               "rows=[{first=40,pitch=1.25,count=30}]\ndead=[{rows=[11,22]}]\n",
                               fuzz_detector),
            10);
}

}  // namespace
}  // namespace sagitta::test
