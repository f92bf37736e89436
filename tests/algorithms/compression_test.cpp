#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "core/formats/packed_format.hpp"
#include "fuzz/targets.hpp"
#include "io/events/event_file.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using testing::ElementsAre;

/// Event, sector, row, time, pad, both widths, both charges and flags, on the storage grid.
using GridRow = std::array<std::int64_t, 10>;

std::vector<GridRow> on_grid(Clusters const& c) {
  std::vector<GridRow> rows;
  for (std::size_t event = 0; event < c.events(); ++event) {
    for (std::size_t i = c.offsets[event]; i < c.offsets[event + 1]; ++i) {
      auto const at = [i](auto const& column, double steps = 1) {
        return column.empty() ? -1 : static_cast<std::int64_t>(std::floor(column[i] * steps + 0.5));
      };
      rows.push_back({static_cast<std::int64_t>(event), at(c.sector), at(c.row), at(c.time, 64),
                      at(c.pad, 64), at(c.sigma_pad, 32), at(c.sigma_time, 32), at(c.q_max),
                      at(c.q_tot), at(c.flags)});
    }
  }
  return rows;
}

std::vector<GridRow> sorted_on_grid(Clusters const& c) {
  auto rows = on_grid(c);
  std::ranges::sort(rows);
  return rows;
}

class Compressing : public OnBackend {
 protected:
  Packed compressed(Clusters const& clusters, Compression const& options = {},
                    Tracks* tracks = nullptr) {
    Packed packed;
    Reconstructor(sample.detector, sample.conditions, {}, how)
        .compress(clusters.view(), packed, options, tracks);
    return packed;
  }

  /// On another back end, where the build has one.
  static Clusters restored(std::span<std::uint8_t const> bytes, ClusterFilter const& filter = {}) {
    Clusters clusters;
    Unpacker({.backend = GetParam() == built_backends().front() ? built_backends().back()
                                                                : built_backends().front(),
              .threads = 3})
        .decompress(bytes, clusters, filter);
    return clusters;
  }

  Sample sample{{.bz = 0.5F, .readout = Readout::continuous}};
  Execution how = execution();
};
SAGITTA_ON_EVERY_BACKEND(Compressing);

TEST_P(Compressing, GivesBackEveryClusterSortedInUnderFourBytes) {
  sample.add({.dn_deta = 600, .per_event = 3});
  ASSERT_GT(sample.hits.size(), 256U * packed::block_clusters)
      << "so that the frequencies come from a sample";
  Tracks tracks;
  Packed const packed = compressed(sample.hits, {}, &tracks);
  EXPECT_TRUE(on_grid(restored(packed.bytes)) == sorted_on_grid(sample.hits));
  EXPECT_LT(packed.bytes.size(), 4 * sample.hits.size());
  EXPECT_EQ(packed.offsets, sample.hits.offsets);
  EXPECT_TRUE(tracks == sample.reconstruct(how));
}

TEST_P(Compressing, AnyValuesThatFitComeBack) {
  Clusters const tracks = sample.add({.dn_deta = 8, .per_event = 2}, 2).hits;
  EXPECT_TRUE(rc::check([&](std::uint32_t seed, bool with_flags, bool with_widths) {
    Random random(seed);
    auto const up_to = [&](int bits) {
      return static_cast<float>(random() % (1U << (random() % (bits + 1))));
    };
    // Some or all of the tracks' clusters get values from the whole range.
    Clusters c = tracks;
    std::uint64_t const rarity = 1U << random() % 8;
    for (std::size_t i = 0; i < c.size(); ++i) {
      if (random() % (4 * rarity) == 0) {
        c.time[i] = (up_to(30) - up_to(30)) / 64.1F;
        c.pad[i] = (up_to(23) - up_to(23)) / 64.1F;
      }
      if (random() % rarity == 0) {
        c.sigma_pad[i] = up_to(16) / 32;
        c.sigma_time[i] = up_to(17) / 64.1F;
        c.q_max[i] = 65535 - up_to(16);
        c.q_tot[i] = up_to(16);
      }
      c.flags.resize(with_flags ? i + 1 : 0, static_cast<std::uint8_t>(up_to(8)));
    }
    c.sigma_pad.resize(with_widths ? c.size() : 0);
    sample.conditions.readout = Readout::triggered;
    bool const same = on_grid(restored(compressed(c).bytes)) == sorted_on_grid(c);
    RC_ASSERT(same);
  }));
}

TEST_P(Compressing, TruncationKeepsPositionsAndLeadingBits) {
  sample.add({.dn_deta = 50});
  sample.hits.q_tot[0] = 65535;
  auto expected = on_grid(sample.hits);
  for (GridRow& row : expected) {
    for (std::size_t k = 5; k < 9; ++k) {
      std::int64_t const step =
          1 << std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(row.at(k)))) -
                            (k < 7 ? 3 : 4),
                        0);
      row.at(k) = std::min<std::int64_t>(row.at(k) + step / 2, 65535) / step * step;
    }
  }
  std::ranges::sort(expected);
  Packed const packed = compressed(sample.hits, {.truncate = true});
  EXPECT_TRUE(on_grid(restored(packed.bytes)) == expected);
  EXPECT_LT(packed.bytes.size(), compressed(sample.hits).bytes.size() * 9 / 10);
}

TEST_P(Compressing, DropsOnlyTheClustersOfSoftTracks) {
  sample.add_event({{.pt = 1, .eta = 0.3}})
      .add_event({{.pt = 0.04, .eta = 0.2, .species = 11, .vx = 150, .vz = 20}});
  Packed const packed = compressed(sample.hits, {.drop_below_pt = 0.05F});
  Clusters const left = restored(packed.bytes);
  EXPECT_EQ(left.offsets, packed.offsets);
  EXPECT_EQ(left.offsets[1], sample.hits.offsets[1]);
  EXPECT_LT(left.size() - left.offsets[1], sample.true_hits(1) / 5);
}

TEST_P(Compressing, TakesEventsWithoutTracksOrClusters) {
  Clusters c{.sector = {35, 0},
             .row = {151, 0},
             .pad = {-0.5F / 64, 0.5F / 64},
             .time = {0.49999997F / 64, -3},
             .offsets = {0, 0, 2, 2}};
  Clusters const back = restored(compressed(c).bytes);
  EXPECT_THAT(back.offsets, ElementsAre(0, 0, 2, 2));
  EXPECT_THAT(back.pad, ElementsAre(1.F / 64, 0));
  EXPECT_THAT(back.time, ElementsAre(-3, 0));
  EXPECT_TRUE(back.q_tot.empty());
  EXPECT_EQ(restored(compressed({.offsets = {0, 0}}).bytes).events(), 1U);
  EXPECT_EQ(restored(compressed({}).bytes).events(), 0U);
}

TEST_P(Compressing, RefusesAValueThatDoesNotFit) {
  sample.add({}, 2);
  auto const refused = [&](auto Clusters::*column, auto value, char const* named) {
    Clusters c = sample.hits;
    (c.*column)[c.offsets[1] + 7] = value;
    EXPECT_THAT([&] { compressed(c); },
                testing::AllOf(throws<InputError>("row 7 of event 1"), throws<InputError>(named)));
  };
  refused(&Clusters::q_tot, 65535.5F, "q_tot 65535.5");
  refused(&Clusters::sigma_pad, -1.F, "sigma_pad -1");
  refused(&Clusters::time, NAN, "time nan");
  refused(&Clusters::sector, std::uint16_t{36}, "sector 36");
}

TEST_P(Compressing, FiltersBySectorAndTime) {
  auto expected = sorted_on_grid(sample.add({.dn_deta = 50}, 2).hits);
  std::erase_if(expected, [](GridRow const& row) {
    return (row[1] != 3 && row[1] != 33) || row[3] < 300 * 64 || row[3] >= 450 * 64;
  });
  ASSERT_GT(expected.size(), 100U);
  Packed const packed = compressed(sample.hits);
  EXPECT_TRUE(on_grid(restored(packed.bytes, {{33, 3}, 300, 450})) == expected);
  EXPECT_THAT([&] { restored(packed.bytes, {{36}}); },
              throws<ConfigError>("a sector to decompress is 36"));
}

TEST_P(Compressing, TheBytesDependOnNoOrderOrPolicy) {
  Packed const usual = compressed(sample.add({.dn_deta = 50}).hits);
  for_each_column([](ColumnInfo, auto& column) { std::ranges::reverse(column); }, sample.hits);
  how.policies = {.batch_hits = 1000,
                  .kernels = {{"sagitta::compression::quantise", {.chunk_size = 5}}}};
  EXPECT_TRUE(compressed(sample.hits).bytes == usual.bytes);
}

TEST_P(Compressing, AMemoryLimitMakesUnitsSmaller) {
  how.memory_limit = 12'000'000;
  Packed const packed = compressed(sample.add({.dn_deta = 100}, 4).hits);
  EXPECT_GT(packed.unit_offsets.size(), 2U);
  EXPECT_TRUE(on_grid(restored(packed.bytes)) == sorted_on_grid(sample.hits));
  how.memory_limit = 1'000'000;
  EXPECT_THAT([&] { compressed(sample.hits); }, throws<MachineError>("does not fit"));
}

TEST_P(Compressing, NamesTheBlockThatIsDamagedOrCut) {
  Packed const packed = compressed(sample.add({.dn_deta = 30}).hits);
  std::span<std::uint8_t const> rest = packed.bytes;
  packed::Unit const unit = packed::take_unit(rest, 0);
  std::size_t const second =
      unit.blocks.data() - packed.bytes.data() + 4 * unit.header.blocks[0].words;
  auto bytes = packed.bytes;
  bytes[second + 99] ^= 1U;
  EXPECT_THAT([&] { restored(bytes); }, throws<InputError>("block 1 of unit 0 is damaged"));
  EXPECT_THAT([&] { restored(std::span(packed.bytes).first(second + 99)); },
              throws<InputError>("block 1 of unit 0 is cut short"));
  Random random(1);
  for (std::size_t trial = 0; trial < 60; ++trial) {
    bytes = packed.bytes;
    bytes[trial < 20 ? trial : random() % bytes.size()] ^= 1U << random() % 8;
    EXPECT_THAT([&] { restored(bytes); }, throws<InputError>("block"));
  }
}

TEST_P(Compressing, MutatedBlocksWithRightChecksumsDoNoHarm) {
  Packed const packed = compressed(sample.add({}).hits);
  EXPECT_EQ(fuzz_packed(packed.bytes), sample.hits.size());
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    auto bytes = packed.bytes;
    bytes[random() % bytes.size()] = static_cast<std::uint8_t>(random());
    EXPECT_NO_THROW(fuzz_packed(bytes));
  }
}

/// The files are never written again. The sums are of the clusters that went into them.
TEST_P(Compressing, ReadsTheFilesOfVersion1) {
  for (auto const& [name, sum] :
       {std::pair("lossless", 0x119FD22B116B50D3U), std::pair("truncated", 0x8CF68C2CBD956B04U)}) {
    EventFile const file(std::string(SAGITTA_TEST_DATA) + "/packed-v1-" + name + ".h5");
    EventData data;
    file.read({0, file.events()}, data);
    Clusters clusters;
    Unpacker(how).decompress(data.packed.bytes, clusters);
    std::uint64_t hash = 0;
    for (GridRow const& row : on_grid(clusters)) {
      for (std::int64_t const value : row) {
        hash = hash * 1000003 + value;
      }
    }
    EXPECT_EQ(hash, sum) << name;
  }
}

}  // namespace
}  // namespace sagitta::test
