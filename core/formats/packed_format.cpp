#include "core/formats/packed_format.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/support/text.hpp"

namespace sagitta::packed {
namespace {

constexpr std::size_t word = sizeof(std::uint32_t);
/// The magic number, the version, the words of the numbers that follow, and their checksum.
constexpr std::size_t lead_words = 4;

std::vector<std::uint32_t> as_words(std::span<std::uint8_t const> bytes) {
  std::vector<std::uint32_t> words((bytes.size() + word - 1) / word);
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(words.data()));
  return words;
}

std::uint32_t checksum_of(std::vector<std::uint32_t> const& words, std::size_t seed) {
  return checksum(words.data(), static_cast<int>(words.size()), static_cast<std::uint32_t>(seed));
}

/// Writes numbers seven bits to a byte, lowest first, with the top bit set where more follow.
struct NumberWriter {
  std::vector<std::uint8_t> bytes;

  void operator()(std::uint32_t value, std::uint32_t /*least*/ = 0, std::uint32_t /*most*/ = 0) {
    for (; value >= 0x80; value >>= 7U) {
      bytes.push_back(static_cast<std::uint8_t>(value | 0x80U));
    }
    bytes.push_back(static_cast<std::uint8_t>(value));
  }
  void size(auto const& list, std::uint32_t /*least*/, std::uint32_t /*most*/) {
    (*this)(static_cast<std::uint32_t>(list.size()));
  }
};

/// Reads them, and throws `impossible` for one that is out of its range or not there.
struct NumberReader {
  std::span<std::uint8_t const> bytes;
  std::string impossible;

  void operator()(std::uint32_t& value, std::uint32_t least = 0, std::uint32_t most = UINT32_MAX) {
    std::uint64_t sum = 0;
    bool more = true;
    for (unsigned shift = 0; more && shift < 32 && !bytes.empty(); shift += 7) {
      sum |= std::uint64_t{bytes.front() & 0x7FU} << shift;
      more = bytes.front() >= 0x80;
      bytes = bytes.subspan(1);
    }
    if (more || sum < least || sum > most) {
      throw InputError(impossible);
    }
    value = static_cast<std::uint32_t>(sum);
  }
  void size(auto& list, std::uint32_t least, std::uint32_t most) {
    std::uint32_t count = 0;
    (*this)(count, least, static_cast<std::uint32_t>(std::min<std::size_t>(most, bytes.size())));
    list.resize(count);
  }
};

/// The numbers of a header in their order, for both directions.
template <class Numbers, class H>
void walk(Numbers& number, H& h) {
  number(h.columns, 0, 2 * has_flags - 1);
  number(h.truncated, 0, 1);
  number(h.drop_below_kev);
  number(h.sectors, 1, 255);
  number(h.sector_tan, 0, 1U << 20U);
  number(h.diagonal, 1, 1U << 22U);
  number(h.attached);
  number.size(h.rows, 1, 4096);
  for (auto& row : h.rows) {
    number(row.x, 0, 1U << 24U);
    number(row.pad_width, 1, 1U << 20U);
    number(row.pads, 1, 65535);
  }
  number.size(h.gains, gain_count, gain_count);
  for (auto& gain : h.gains) {
    number(gain.rest, 0, 1U << 12U);
    number(gain.slope, 0, 1U << 16U);
    number(gain.curve, 0, 1U << 18U);
  }
  number.size(h.events, 1, UINT32_MAX);
  for (auto& clusters : h.events) {
    number(clusters);
  }
  number(h.least_frequency, 0, 1);
  for (int context = 0; context < contexts; ++context) {
    // Without the zeros at its end.
    auto const row = std::span(h.frequencies).subspan(std::size_t{symbols} * context, symbols);
    auto used = static_cast<std::uint32_t>(
        row.rend() -
        std::find_if(row.rbegin(), row.rend(), [](auto frequency) { return frequency > 0; }));
    number(used, 0, symbols);
    for (auto& frequency : row.first(used)) {
      number(frequency, 0, context_slots);
    }
  }
  number.size(h.blocks, 0, UINT32_MAX);
  for (auto& block : h.blocks) {
    number(block.words, block_head, 1U << 20U);
    number(block.checksum);
  }
}

bool adds_up(Header const& h) {
  constexpr std::uint64_t most = 2'000'000'000;
  constexpr std::uint64_t most_lines = 1U << 22U;  // Of one side.
  for (auto row = h.frequencies.begin(); row != h.frequencies.end(); row += symbols) {
    if (std::uint32_t const sum = std::accumulate(row, row + symbols, 0U);
        sum != 0 && sum + h.least_frequency * symbols != context_slots) {
      return false;
    }
  }
  return h.clusters() <= most && h.attached <= h.clusters() &&
         h.events.size() * h.rows.size() * h.sectors <= most_lines &&
         std::ssize(h.blocks) == blocks_for(static_cast<int>(h.attached)) +
                                     blocks_for(static_cast<int>(h.clusters() - h.attached));
}

}  // namespace

std::uint64_t Header::clusters() const {
  return std::accumulate(events.begin(), events.end(), std::uint64_t{0});
}

std::vector<std::uint32_t> serialise(Header const& header) {
  NumberWriter writer;
  walk(writer, header);
  std::vector<std::uint32_t> words = as_words(writer.bytes);
  words.insert(words.begin(), {magic, version, static_cast<std::uint32_t>(words.size()),
                               checksum_of(words, words.size())});
  return words;
}

InputError Unit::damaged(std::size_t block, std::string_view how) const {
  return InputError{text("block ", first_block + block, " of unit ", number, " ", how)};
}

Unit take_unit(std::span<std::uint8_t const>& bytes, std::size_t number) {
  auto const about = [number](auto const&... how) {
    return text("the header block of unit ", number, " ", how...);
  };
  auto const take = [&](std::size_t words) {
    if (bytes.size() / word < words) {
      throw InputError(about("is damaged or cut short"));
    }
    return std::exchange(bytes, bytes.subspan(words * word)).first(words * word);
  };
  std::vector<std::uint32_t> const lead = as_words(take(lead_words));
  if (lead[0] != magic) {
    throw InputError(about("is damaged, or these are no packed clusters"));
  }
  if (lead[1] != version) {
    throw InputError(about("has version ", lead[1], ", but this program reads version ", version));
  }
  NumberReader reader{take(lead[2]), about("is impossible")};
  if (checksum_of(as_words(reader.bytes), lead[2]) != lead[3]) {
    throw InputError(about("is damaged"));
  }
  Unit unit{{}, number, {}};
  unit.header.frequencies.resize(std::size_t{contexts} * symbols);
  walk(reader, unit.header);
  if (!adds_up(unit.header)) {
    throw InputError(reader.impossible);
  }
  std::size_t words = 0;
  for (std::size_t block = 0; block < unit.header.blocks.size(); ++block) {
    if ((words += unit.header.blocks[block].words) > bytes.size() / word) {
      throw unit.damaged(block, "is cut short");
    }
  }
  unit.blocks = take(words);
  return unit;
}

void check_all(std::span<std::uint8_t const> bytes, std::size_t first_unit) {
  while (!bytes.empty()) {
    Unit unit = take_unit(bytes, first_unit++);
    for (std::size_t i = 0; i < unit.header.blocks.size(); ++i) {
      Block const& block = unit.header.blocks[i];
      if (checksum_of(as_words(unit.blocks.first(block.words * word)), i) != block.checksum) {
        throw unit.damaged(i, "is damaged");
      }
      unit.blocks = unit.blocks.subspan(block.words * word);
    }
  }
}

}  // namespace sagitta::packed
