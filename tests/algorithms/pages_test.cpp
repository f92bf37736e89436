#include <rapidcheck.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/formats/page_format.hpp"
#include "core/tables/columns.hpp"
#include "fuzz/targets.hpp"
#include "io/events/table_io.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"
#include "support/raw.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using Cause = PageFault::Cause;
using testing::ElementsAre;

constexpr std::array formats{PageFormat::row10, PageFormat::row12, PageFormat::link,
                             PageFormat::dense, PageFormat::dense10};

class RawPages : public OnBackend {
 protected:
  [[nodiscard]] Pages encoded(DigitRows const& rows, PageFormat format) const {
    Pages pages;
    encode_pages(digits_of(rows).view(), geometry, format, channels, pages, true);
    return pages;
  }

  DigitRows decoded(Pages const& pages) {
    Digits digits;
    unpacker.decode(pages.view(channels), geometry, digits, log);
    return sorted_rows(digits);
  }

  /// The first four rows of sector 0, which are one endpoint's in every format, for several pages.
  [[nodiscard]] DigitRows busy_endpoint(std::uint32_t bins = 100) const {
    DigitRows rows;
    for (int row = 0; row < 4; ++row) {
      for (int pad = 0; pad < geometry.rows[row].pads; ++pad) {
        for (std::uint32_t time = 0; time < bins; ++time) {
          rows.emplace_back(0, row, pad, time,
                            static_cast<float>((pad * 7 + time) % (time % 2 == 0 ? 200 : 1000)));
        }
      }
    }
    return rows;
  }

  static Pages picked(Pages const& all, std::vector<std::size_t> const& which) {
    Pages some;
    for (std::size_t const i : which) {
      TpcPages const one = rows_of(all.view(), i, i + 1);
      for_each_column(
          [](ColumnInfo, auto& to, auto from) { to.insert(to.end(), from.begin(), from.end()); },
          some, one);
    }
    some.offsets.push_back(which.size());
    return some;
  }

  static int samples_of(Pages const& pages, std::size_t index, PageFormat format) {
    std::uint8_t const* const bytes = &pages.pages[index * page_bytes];
    int const header = format >= PageFormat::dense
                           ? bytes[page::size_at] + 256 * bytes[page::size_at + 1] - page::word
                           : page::header_size;
    return bytes[header + page::samples_at] + 256 * bytes[header + page::samples_at + 1];
  }

  TpcGeometry geometry = load_detector("alice-tpc").tpc;
  ChannelMap channels = plain_channel_map(geometry);
  Unpacker unpacker{execution()};
  RawLog log;
};
SAGITTA_ON_EVERY_BACKEND(RawPages);

TEST_P(RawPages, AnyDigitsComeBackFromAnyFormat) {
  auto const below = [](int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); };
  EXPECT_TRUE(rc::check([&] {
    PageFormat const format = formats.at(below(formats.size()));
    std::map<std::tuple<int, int, int, int>, float> cells;
    for (int patches = below(6); patches > 0; --patches) {
      // Patches from single digits to several pages, some across the end of an orbit.
      int const sector = below(2) * 35;
      int const first_row = below(140);
      int const first_time = below(2) == 0 ? 430 + below(30) : below(60000);
      int const largest = below(2) == 0 ? 255 : 1023;
      int const bins = 1 + below(300);
      Random random(below(1000));
      for (int left = 1 << below(14); left > 0; --left) {
        auto const row = static_cast<int>(first_row + random() % 12);
        float const quarters =
            format == PageFormat::row10 ? 0 : 0.25F * static_cast<float>(random() % 4);
        cells[{sector, row, random() % geometry.rows[row].pads, first_time + random() % bins}] =
            static_cast<float>(random() % (largest + 1)) + quarters;
      }
    }
    DigitRows rows;
    for (auto const& [place, charge] : cells) {
      rows.emplace_back(std::tuple_cat(place, std::tuple(charge)));
    }
    bool const same = decoded(encoded(rows, format)) == rows;
    RC_ASSERT(same && log.page_faults.empty());
  }));
}

TEST_P(RawPages, Version5IsSmallerWhereChargesAreSmall) {
  EXPECT_LT(encoded(busy_endpoint(400), PageFormat::dense10).sector.size(),
            encoded(busy_endpoint(400), PageFormat::dense).sector.size());
}

TEST_P(RawPages, ThePagesOfO2DecodeExactly) {
  std::string const path = public_data("raw_pages.h5");
  if (path.empty()) {
    GTEST_SKIP() << "raw_pages.h5 is not in SAGITTA_DATA";
  }
  hdf5::Reader const file(path);
  channels = load_channel_map(public_data("channel_map.csv"), geometry);
  Digits known;
  read_columns(file, "/tpc_digits", {0, file.rows("/tpc_digits/pad")}, known);
  for (std::string const group : {"/dense", "/link", "/row12", "/row10"}) {
    Pages pages{.offsets = checked_offsets<TpcPages>(file, group), .first_orbit = {123456789}};
    read_columns(file, group, {0, pages.offsets.back()}, pages);
    for (float& charge : known.charge) {
      charge = group == "/row10" ? std::floor(charge + 0.5F) : charge;
    }
    EXPECT_TRUE(decoded(pages) == sorted_rows(known)) << group;
    EXPECT_TRUE(log.page_faults.empty()) << group;
  }
}

TEST_P(RawPages, OrderCountersAndFirstOrbitDoNotMatter) {
  Pages const whole = encoded(busy_endpoint(), PageFormat::dense);
  std::vector<std::size_t> order(whole.sector.size());
  std::iota(order.rbegin(), order.rend(), 0);
  Pages pages = picked(whole, order);
  pages.first_orbit = {0xAB000000};
  for (std::size_t at = 0; at < pages.pages.size(); at += page_bytes) {
    int const counter = pages.pages[at + page::counter_at] + 0xFFFE;
    pages.pages[at + page::counter_at] = static_cast<std::uint8_t>(counter);
    pages.pages[at + page::counter_at + 1] = static_cast<std::uint8_t>(counter >> 8);
    pages.pages[at + page::orbit_at + 3] = 0xAB;
  }
  EXPECT_TRUE(decoded(pages) == busy_endpoint());
  EXPECT_TRUE(log.page_faults.empty());

  pages.first_orbit = {0xAB000001};
  EXPECT_TRUE(decoded(pages).empty());
  EXPECT_EQ(log.page_faults.at(0).cause, Cause::orbit);
}

TEST_P(RawPages, AMissingPageCostsOnlyItsOwnDigits) {
  DigitRows const rows = busy_endpoint();
  for (PageFormat const format : formats) {
    Pages const whole = encoded(rows, format);
    DigitRows const left = decoded(picked(whole, {0, 2, 3, 4, 5, 6, 7, 8, 9}));
    EXPECT_TRUE(std::ranges::includes(rows, left));
    // The block that spills into a dense page goes with it.
    EXPECT_EQ(rows.size() - left.size(),
              samples_of(whole, 1, format) + (format >= PageFormat::dense ? rows.size() / 100 : 0));
    EXPECT_THAT(log.page_faults, ElementsAre(PageFault{0, 0, 0, 0, Cause::missing, 1}));
  }
  Pages const dense = encoded(rows, PageFormat::dense);
  decoded(picked(dense, {1, 2}));
  EXPECT_EQ(log.page_faults.size(), 2U) << "both ends of the orbit";
  Digits digits;
  EXPECT_THAT(
      [&] {
        Unpacker(execution(), true)
            .decode(picked(dense, {1}).view(channels), geometry, digits, log, 5);
      },
      throws<InputError>("event 5, sector 0, endpoint 0, orbit 0: a page is missing"));
}

TEST_P(RawPages, ADamagedPageCostsOnlyItsOwnDigits) {
  DigitRows const rows = busy_endpoint();
  for (PageFormat const format : formats) {
    Pages pages = encoded(rows, format);
    std::fill_n(&pages.pages[page_bytes + 2000], 1000, 0xFF);
    DigitRows const left = decoded(pages);
    EXPECT_TRUE(std::ranges::includes(rows, left));
    EXPECT_EQ(rows.size() - left.size(), samples_of(pages, 1, format));
    EXPECT_THAT(log.page_faults, ElementsAre(PageFault{0, 0, 0, 0, Cause::payload, 1}));
    pages.pages[page_bytes + page::size_at + 1] = 0xFF;
    decoded(pages);
    EXPECT_THAT(log.page_faults, ElementsAre(PageFault{0, 0, 0, 0, Cause::header, 1}));
  }
}

TEST_P(RawPages, PagesOfAnotherKindAreSkipped) {
  Pages pages = encoded({{0, 0, 0, 0, 5.F}}, PageFormat::link);
  pages.pages[page::kind_at] = 3;
  EXPECT_TRUE(decoded(pages).empty());
  EXPECT_TRUE(log.page_faults.empty());
}

TEST_P(RawPages, LinkBasedPagesAreRefusedWithoutTheirMap) {
  Pages const link = encoded({{3, 2, 1, 0, 5.F}}, PageFormat::link);
  Pages const rows = encoded({{3, 2, 1, 0, 5.F}}, PageFormat::row12);
  channels.clear();
  EXPECT_THAT([&] { decoded(link); }, throws<InputError>("without their channel map"));
  EXPECT_EQ(decoded(rows).size(), 1U);
}

TEST_P(RawPages, TheEncoderCountsWhatItCannotKeep) {
  Digits const digits = digits_of({{0, 0, 0, 0, 2000.F},
                                   {0, 0, 1, 0, 2.5F},
                                   {0, 0, 1, 0, 1.F},
                                   {0, 0, 66, 0, 1.F},
                                   {0, 0, 2, 0, NAN}});
  Pages pages;
  EncodingLosses const losses = encode_pages(digits.view(), geometry, PageFormat::row10, {}, pages);
  EXPECT_EQ(std::tuple(losses.rejected, losses.duplicates, losses.clamped), std::tuple(2, 1, 1));
  EXPECT_EQ(decoded(pages), (DigitRows{{0, 0, 0, 0, 1023.F}, {0, 0, 1, 0, 3.F}}));
  EXPECT_THAT([&] { encode_pages(digits.view(), geometry, PageFormat::row10, {}, pages, true); },
              throws<InputError>("the charge 2000"));
}

TEST_P(RawPages, MutatedPagesGiveOnlyValidDigits) {
  Random random(3);
  for (PageFormat const format : formats) {
    Pages const pages = encoded(busy_endpoint(25), format);
    std::vector<std::uint8_t> seed(2);
    for (std::size_t at : {page_bytes * 0, page_bytes}) {
      std::size_t const size =
          pages.pages[at + page::size_at] + 256 * pages.pages[at + page::size_at + 1];
      seed.insert(seed.end(), &pages.pages[at + page::header_size], &pages.pages[at + size]);
      if (at == 0) {
        seed[0] = static_cast<std::uint8_t>(size - page::header_size);
        seed[1] = static_cast<std::uint8_t>((size - page::header_size) >> 8U);
      }
    }
    auto target = format == PageFormat::link ? fuzz_link_pages : fuzz_row_pages;
    target = format >= PageFormat::dense ? fuzz_dense_pages : target;
    EXPECT_EQ(target(seed), busy_endpoint(25).size());
    for (int trial = 0; trial < 100; ++trial) {
      auto bytes = seed;
      for (auto const at :
           {random() % 40, random() % bytes.size(), bytes.size() - 1 - random() % 40}) {
        bytes[at] = random() % 2 == 0 ? bytes[at] : static_cast<std::uint8_t>(random());
      }
      EXPECT_NO_THROW(target(bytes));
    }
  }
}

}  // namespace
}  // namespace sagitta::test
