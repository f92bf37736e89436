// From pages in any order and state to records that can be trusted.
#include <algorithm>

#include "algorithms/primitives/append.hpp"
#include "algorithms/primitives/key_sort.hpp"
#include "algorithms/raw/headers.hpp"
#include "algorithms/tables/batch_events.hpp"

namespace sagitta::SAGITTA_BACKEND::raw {
namespace {

/// A page has a fault of its own at most, and a gap on either side.
constexpr int faults_per_page = 3;

/// The counts that the kernels leave for the host.
enum Tally : std::uint8_t { fault_count, has_link_based, has_disorder, tallies };

struct Faults {
  Appender<PageFault> append;
  std::uint64_t first_event;

  SAGITTA_INLINE void note(PageHead const& head, Cause cause, int pages = 1) const {
    append({first_event + head.event, static_cast<std::uint8_t>(head.sector),
            static_cast<std::uint8_t>(head.endpoint), head.orbit, cause,
            static_cast<std::uint16_t>(pages)});
  }
};

struct ReadHeaders {
  static constexpr char const* label = "sagitta::raw::read_headers";
  ConstView<std::uint8_t> pages;
  ConstView<std::uint8_t> sector;
  ConstView<std::uint8_t> endpoint;
  ConstView<std::uint32_t> first_orbit;
  EventOffsets events;
  Chamber chamber;
  Faults faults;
  View<PageHead> heads;
  View<Keyed> keys;
  View<std::uint64_t> tally;

  SAGITTA_INLINE void operator()(int i) const {
    PageHead head{
        .row = i, .event = events.event_of(i), .sector = sector[i], .endpoint = endpoint[i]};
    std::uint32_t const origin = is_given(first_orbit) ? first_orbit[head.event] : 0;
    if (Cause const cause =
            read_head(checked(pages, page_bytes * i, page::size), origin, chamber, head);
        head.is_damaged) {
      faults.note(head, cause);
    }
    if (head.version >= 3) {
      shared_word(&tally[has_link_based]) = 1;
    }
    heads[i] = head;
    std::uint64_t const source =
        static_cast<std::uint64_t>(head.event) << 16U | sector[i] << 8U | endpoint[i];
    keys[i] = {source << 32U | (head.orbit - origin),
               2 * head.counter + (head.version == 0 ? 1 : 0), i};
  }
};

struct FindDisorder {
  static constexpr char const* label = "sagitta::raw::find_disorder";
  ConstView<Keyed> keys;
  View<std::uint64_t> tally;

  SAGITTA_INLINE void operator()(int i) const {
    if (keys[i + 1] < keys[i]) {
      shared_word(&tally[has_disorder]) = 1;
    }
  }
};

/// Finds each page's successor in its endpoint and orbit, and the gaps between them.
struct LinkPages {
  static constexpr char const* label = "sagitta::raw::link_pages";
  ConstView<PageHead> unsorted;
  ConstView<Keyed> keys;
  int size;
  Faults faults;
  View<PageHead> heads;
  View<int> record_counts;

  [[nodiscard]] SAGITTA_INLINE PageHead const& at(int i) const { return unsorted[keys[i].item]; }

  /// How far the counter rises from one page to another; over half its range if it falls.
  SAGITTA_INLINE static int rise(PageHead const& from, PageHead const& to) {
    return (to.counter - from.counter) & 0xFFFF;
  }

  SAGITTA_INLINE void operator()(int i) const {
    constexpr int falls = 1 << 15;
    PageHead head = at(i);
    Range const orbit{
        partition_point({0, i}, [&](int j) { return keys[j].key < keys[i].key; }),
        partition_point({i, size}, [&](int j) { return keys[j].key == keys[i].key; })};
    // The counter wraps, so the orbit's pages are a ring. A page may be there twice.
    int const later =
        partition_point({i, orbit.end}, [&](int j) { return at(j).counter == head.counter; });
    PageHead const& next = at(later < orbit.end ? later : orbit.begin);
    PageHead const& before = at(i > orbit.begin ? i - 1 : orbit.end - 1);
    int const step = rise(head, next);
    bool const is_last = step == 0 || step >= falls;
    bool const is_first = orbit.size() == 1 || rise(before, head) >= falls;
    if (!is_last && step > 1 && later == i + 1 && !head.is_damaged && !next.is_damaged) {
      faults.note(head, Cause::missing, step - 1);
    }
    if (head.version >= 4) {
      // Dense pages also show what is missing at the ends of an orbit.
      if (is_first && head.first > page::header_size) {
        faults.note(head, Cause::missing);
      }
      if (is_last && (head.flags & page::has_trigger) == 0) {
        faults.note(head, Cause::missing);
      }
    }
    if ((head.flags & page::spills) != 0 && step == 1 && next.version == head.version) {
      head.next = next.row;
      head.tail_size = next.first - page::header_size;
    } else if ((head.flags & page::spills) != 0 && step == 1 && !next.is_damaged) {
      faults.note(head, Cause::spill);
    }
    heads[i] = head;
    record_counts[i] = head.records;
  }
};

struct SurveyPages {
  static constexpr char const* label = "sagitta::raw::survey_pages";
  PageSource source;
  ConstView<int> first_records;
  Faults faults;
  View<Record> records;

  /// Fills in the records of a page, and tells whether they are what its header says.
  template <class Layout>
  [[nodiscard]] SAGITTA_INLINE bool walk(Crew const& crew, int i, PageHead const& head,
                                         Layout const& layout) const {
    auto const own = span_of(records, first_records[i], head.records);
    int start = head.first;
    int samples = 0;
    for (int k = 0; k < head.records; ++k) {
      Measured const record = layout.measure(crew, start);
      int const crossing =
          head.first_crossing + (head.version <= 3 ? head.time_offset : 0) + record.crossing;
      bool const spills =
          (head.flags & page::spills) != 0 && k + 1 == head.records && start < head.end;
      bool const is_lost =
          spills && (head.next < 0 || !record.valid || record.end != head.end + head.tail_size);
      own[k] = {i, crossing / page::crossings_per_bin + (head.version <= 2 ? k : 0),
                static_cast<std::uint16_t>(start), static_cast<std::uint16_t>(record.samples),
                is_lost ? 0 : record.digits};
      if (is_lost) {
        if (head.next >= 0 && samples <= head.samples) {
          crew.once([&] { faults.note(head, Cause::spill); });
        }
        return samples <= head.samples;
      }
      if (!record.valid) {
        return false;
      }
      start = record.end;
      samples += record.digits;
    }
    return samples == head.samples;
  }

  /// A page's records can only be found one after another.
  SAGITTA_FUNCTION void operator()(Crew const& crew, int i) const {
    PageHead const head = source.heads[i];
    bool sound = true;
    if (head.version >= 4) {
      sound = walk(crew, i, head, source.dense(head));
    } else if (head.version == 3) {
      sound = walk(crew, i, head, source.link_based(head));
    } else if (head.version > 0) {
      sound = walk(crew, i, head, source.row_based(head));
    }
    if (!sound) {
      crew.once([&] { faults.note(head, Cause::payload); });
      crew.change({first_records[i], first_records[i + 1]},
                  [&](int k) { records[k] = {.head = i}; });
    }
  }
};

Cards wire_cards(std::span<PadChannel const> channels, RunTables& tables) {
  std::vector<std::uint16_t> pads(std::size_t{page::regions} * page::card_places * page::channels);
  std::vector<std::uint8_t> wired(pads.size() / 8);
  for (PadChannel const& at : channels) {
    int const place = (at.region * page::card_places + at.fec) * page::channels + at.channel;
    pads[place] = static_cast<std::uint16_t>(at.row << 8 | at.pad);
    wired[place / 8] |= 1 << place % 8;
  }
  return {tables(pads), tables(wired)};
}

}  // namespace

PageIndex index_pages(Stream& stream, Staged<TpcPages> const& input, std::size_t first_event,
                      Chamber const& chamber, bool strict) {
  auto const& in = input.resident;
  BatchEvents const events(stream, input.host.offsets);
  int const size = events.hits();
  PageIndex index{.cards = RunTables(stream), .events = events.count()};
  Cards const cards = wire_cards(input.host.channels, index.cards);
  auto const first_orbit = stream.upload(input.host.first_orbit);
  auto const found = stream.buffer<PageFault>(std::size_t{faults_per_page} * size);
  auto const tally = stream.filled<std::uint64_t>(tallies, 0);
  Faults const faults{{found, tally.from(fault_count)}, first_event};

  auto const unsorted = stream.buffer<PageHead>(size);
  auto keys = stream.buffer<Keyed>(size);
  launch(stream, size,
         ReadHeaders{in.pages, in.sector, in.endpoint, first_orbit, events.view(), chamber, faults,
                     unsorted, keys, tally});
  launch(stream, size - 1, FindDisorder{keys, tally});
  if (stream.read(tally, has_disorder) != 0) {
    key_sort(stream, keys);
  }
  index.heads = stream.buffer<PageHead>(size);
  auto first_records = stream.buffer<int>(size + 1);
  launch(stream, size, LinkPages{unsorted, keys, size, faults, index.heads, first_records});
  index.records = stream.buffer<Record>(counts_to_offsets(stream, first_records));

  PageSource& source = index.source;
  source = {in.pages, index.heads, index.records, index.records.count(), chamber, cards, {}};
  std::ranges::copy(page::first_row, source.first_row.values);
  launch(stream, size, SurveyPages{source, first_records, faults, index.records});

  std::array<std::uint64_t, tallies> counted{};
  stream.download(counted.data(), tally.data(), counted.size());
  if (counted[has_link_based] > 0 && input.host.channels.empty()) {
    throw InputError(
        "the pages are link-based, and cannot be decoded without their channel map "
        "(--channel-map)");
  }
  index.faults.resize(counted[fault_count]);
  stream.download(index.faults.data(), found.data(), index.faults.size());
  std::ranges::sort(index.faults);
  if (strict && !index.faults.empty()) {
    throw InputError(to_string(index.faults.front()));
  }
  return index;
}

}  // namespace sagitta::SAGITTA_BACKEND::raw
