// From checked records to columns of digits.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/raw/pages.hpp"

namespace sagitta::SAGITTA_BACKEND::raw {
namespace {

struct CountDigits {
  static constexpr char const* label = "sagitta::raw::count_digits";
  Record const* records;
  int* counts;
  SAGITTA_INLINE void operator()(int i) const { counts[i] = records[i].digits; }
};

struct DecodeRecords {
  static constexpr char const* label = "sagitta::raw::decode";
  PageSource source;
  int const* first_digits;
  std::uint16_t* sector;
  std::uint16_t* row;
  std::uint16_t* pad;
  std::uint32_t* time;
  float* charge;

  SAGITTA_INLINE void operator()(int block) const {
    if (source.times(block).size() == 0) {
      return;
    }
    int slot = first_digits[block];
    source.for_each(block, [&](Digit const& digit) {
      sector[slot] = static_cast<std::uint16_t>(digit.sector);
      row[slot] = static_cast<std::uint16_t>(digit.row);
      pad[slot] = static_cast<std::uint16_t>(digit.pad);
      time[slot] = digit.time;
      charge[slot++] = digit.charge;
    });
  }
};

struct FindEvents {
  static constexpr char const* label = "sagitta::raw::find_events";
  PageSource source;
  int const* first_digits;
  int* offsets;

  SAGITTA_INLINE void operator()(int event) const {
    offsets[event] = first_digits[partition_point({0, source.blocks}, [&](int block) {
      return source.heads[source.records[block].head].event < event;
    })];
  }
};

}  // namespace

DigitTable write_digits(Stream& stream, PageSource const& source, int events) {
  auto first_digits = stream.buffer<int>(source.blocks + 1);
  launch(stream, source.blocks, CountDigits{source.records, first_digits.data()});
  int const size = counts_to_offsets(stream, first_digits);
  DigitTable table{stream.buffer<std::uint16_t>(size), stream.buffer<std::uint16_t>(size),
                   stream.buffer<std::uint16_t>(size), stream.buffer<std::uint32_t>(size),
                   stream.buffer<float>(size),         stream.buffer<int>(events + 1)};
  launch(stream, source.blocks,
         DecodeRecords{source, first_digits.data(), table.sector.data(), table.row.data(),
                       table.pad.data(), table.time.data(), table.charge.data()});
  launch(stream, events + 1, FindEvents{source, first_digits.data(), table.offsets.data()});
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::raw
