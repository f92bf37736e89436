#include "command.hpp"

namespace sagitta::test {
namespace {

using testing::HasSubstr;

TEST_F(Command, ReconstructsAPackedFileAsItsClusters) {
  ASSERT_EQ(run("compress events.h5 -o packed.h5 --truncate --drop-loopers"), 0) << errors();
  EXPECT_THAT(errors(), HasSubstr("/tpc_clusters/particle is not stored"));
  ASSERT_EQ(run("decompress packed.h5 -o back.h5"), 0) << errors();
  ASSERT_EQ(run("info back.h5"), 0);
  EXPECT_THAT(output(),
              testing::AllOf(HasSubstr("truncated: 1"), HasSubstr("dropped_below_pt: 0.05"),
                             HasSubstr("/particles")));
  ASSERT_EQ(run("reconstruct back.h5 -o all.h5"), 0) << errors();
  ASSERT_EQ(run("reconstruct packed.h5 -o some.h5 --events 3:7"), 0) << errors();
  EXPECT_GT(tracks("some.h5", {0, 4}).size(), 20U);
  EXPECT_TRUE(tracks("some.h5", {0, 4}) == tracks("all.h5", {3, 7}));
  EXPECT_EQ(EventFile(folder / "some.h5").events(), 4U);

  ASSERT_EQ(run("decompress packed.h5 -o part.h5 --sectors 0,1 --time 100:"), 0) << errors();
  EXPECT_LT(EventFile(folder / "part.h5").offsets().back(),
            EventFile(folder / "back.h5").offsets().back() / 8);
  expect_refused("decompress packed.h5 -o x.h5 --time 5", "--time takes A:B");
  expect_refused("decompress events.h5 -o x.h5", "has no /tpc_packed");
}

TEST_F(Command, NamesTheBlockOfADamagedOrCutFile) {
  std::string bytes = [this] {
    EXPECT_EQ(run("simulate -o large.h5 --events 1 --dn-deta 300"), 0);
    EXPECT_EQ(run("compress large.h5 -o packed.h5"), 0);
    return folder.read("packed.h5");
  }();
  std::size_t const within = bytes.find("SGPK") + 100'000;
  folder.write("cut.h5", bytes.substr(0, within));
  bytes.at(within) ^= 4;
  folder.write("damaged.h5", bytes);
  for (std::string const arguments :
       {"decompress cut.h5", "decompress damaged.h5", "reconstruct damaged.h5"}) {
    EXPECT_EQ(run(arguments + " -o out.h5"), 2);
    EXPECT_THAT(errors(), testing::ContainsRegex("block [0-9]+ of unit 0 is")) << arguments;
    EXPECT_THAT(folder.names(), testing::Not(testing::Contains("out.h5")));
  }
}

}  // namespace
}  // namespace sagitta::test
