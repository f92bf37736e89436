#include "sagitta/core/settings.hpp"

#include "sagitta/core/errors.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

TEST(Settings, AreSetByKey) {
  Settings settings;
  settings.set("tpc.min_hits", "12");
  settings.set("min_pt", "0.25");
  settings.set("strict", "true");
  EXPECT_EQ(settings.tpc.min_hits, 12);
  EXPECT_EQ(settings.min_pt, 0.25F);
  EXPECT_TRUE(settings.strict);
}

TEST(Settings, RefuseWhatTheyCannotHold) {
  auto const set = [](char const* key, char const* value) {
    return [=] { Settings().set(key, value); };
  };
  EXPECT_THAT(set("tpc.min_hit", "3"), throws<ConfigError>("the nearest is 'tpc.min_hits'"));
  EXPECT_THAT(set("merge_gap", "3"), throws<ConfigError>("the nearest is 'tpc.merge_gap'"));
  EXPECT_THAT(set("tpc.min_hits", "3.5"), throws<ConfigError>("a whole number"));
  EXPECT_THAT(set("min_pt", "-1"), throws<ConfigError>("min_pt is -1, but must be from"));
  EXPECT_THAT(set("min_pt", "nan"), throws<ConfigError>("must be from"));
  EXPECT_THAT(set("strict", "yes"), throws<ConfigError>("true or false"));
}

}  // namespace
}  // namespace sagitta::test
