// From checked records to columns of digits.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/raw/pages.hpp"

namespace sagitta::SAGITTA_BACKEND::raw {
namespace {

struct CountDigits {
  static constexpr char const* label = "sagitta::raw::count_digits";
  ConstView<Record> records;
  View<int> counts;
  SAGITTA_INLINE void operator()(int i) const { counts[i] = records[i].digits; }
};

struct DecodeRecords {
  static constexpr char const* label = "sagitta::raw::decode";
  PageSource source;
  ConstView<int> first_digits;
  DigitColumns<View> out;

  SAGITTA_INLINE void operator()(int block) const {
    if (source.times(block).size() == 0) {
      return;
    }
    int slot = first_digits[block];
    source.for_each(block, [&](Digit const& digit) {
      out.sector[slot] = static_cast<std::uint16_t>(digit.sector);
      out.row[slot] = static_cast<std::uint16_t>(digit.row);
      out.pad[slot] = static_cast<std::uint16_t>(digit.pad);
      out.time[slot] = digit.time;
      out.charge[slot++] = digit.charge;
    });
  }
};

struct FindEvents {
  static constexpr char const* label = "sagitta::raw::find_events";
  PageSource source;
  ConstView<int> first_digits;
  View<int> offsets;

  SAGITTA_INLINE void operator()(int event) const {
    offsets[event] = first_digits[partition_point({0, source.blocks}, [&](int block) {
      return source.heads[source.records[block].head].event < event;
    })];
  }
};

}  // namespace

DigitTable write_digits(Stream& stream, PageSource const& source, int events) {
  auto first_digits = stream.buffer<int>(source.blocks + 1);
  launch(stream, source.blocks, CountDigits{source.records, first_digits});
  int const size = counts_to_offsets(stream, first_digits);
  DigitTable table;
  DigitColumns<View> const out = allocate<DigitColumns>(stream, table, size);
  table.offsets = stream.buffer<int>(events + 1);
  launch(stream, source.blocks, DecodeRecords{source, first_digits, out});
  launch(stream, events + 1, FindEvents{source, first_digits, table.offsets});
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::raw
