// From the input's columns and their tracks to stored clusters, attached and unattached.
#include "algorithms/compression/units.hpp"
#include "algorithms/primitives/append.hpp"
#include "algorithms/tables/batch_events.hpp"
#include "core/geometry/chamber.hpp"
#include "core/simd/math.hpp"
#include "core/support/text.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

constexpr float max_pad = 1 << 17;
constexpr int max_stored = 0xFFFF;

/// floor(value + 0.5), without the rounding of that sum.
SAGITTA_INLINE Real rounded(Real value) {
  Real const towards_zero = to_float(truncate(clamp(value, -2e9F, 2e9F)));
  Real const rest = value - towards_zero;
  return towards_zero + select(rest < Real(0.5F), Real(0.F), Real(1.F)) -
         select(rest < Real(-0.5F), Real(1.F), Real(0.F));
}

struct Quantise {
  static constexpr char const* label = "sagitta::compression::quantise";
  Columns<TpcClusters> in;
  EventsView events;
  int sectors;
  int rows;
  bool truncated;
  View<Stored> stored;

  SAGITTA_INLINE void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      int const count = min(lanes, todo.end - first);
      Mask fits = all_lanes<Real>();
      auto const on_grid = [&](ConstView<float> const& column, float steps, float below,
                               float above) {
        Real const value = is_given(column) ? steps * load(column, first, count) : Real(0.F);
        fits = fits && !(value < Real(below)) && value < Real(above);
        return whole(truncate(rounded(value)));
      };
      auto const size_on_grid = [&](ConstView<float> const& column, float steps, int bits) {
        Whole const value = on_grid(column, steps, -0.5F, max_stored + 0.5F) & max_stored;
        return truncated ? Coarse{bits}.nearest(value) : value;
      };
      Whole const time =
          on_grid(in.time, position_steps, -max_time * position_steps, max_time * position_steps);
      Whole const pad =
          on_grid(in.pad, position_steps, -max_pad * position_steps, max_pad * position_steps);
      Whole const sigma_pad = size_on_grid(in.sigma_pad, width_steps, width_bits);
      Whole const sigma_time = size_on_grid(in.sigma_time, width_steps, width_bits);
      Whole const q_max = size_on_grid(in.q_max, 1, charge_bits);
      Whole const q_tot = size_on_grid(in.q_tot, 1, charge_bits);
      unsigned const fitting = lane_bits(fits);
      for (int l = 0; l < count; ++l) {
        int const i = first + l;
        if ((fitting >> l & 1U) == 0 || in.sector[i] >= sectors || in.row[i] >= rows) {
          events.reject(i);
          continue;
        }
        stored[i] = {time[l],
                     pad[l],
                     static_cast<std::uint16_t>(sigma_pad[l]),
                     static_cast<std::uint16_t>(sigma_time[l]),
                     static_cast<std::uint16_t>(q_max[l]),
                     static_cast<std::uint16_t>(q_tot[l]),
                     Stored::label_of<std::uint32_t>(in.sector[i], in.row[i],
                                                     is_given(in.flags) ? in.flags[i] : 0)};
      }
    }
  }
};

/// Counts the clusters that each track keeps, and marks them all.
struct MarkAttached {
  static constexpr char const* label = "sagitta::compression::mark_attached";
  EventOffsets tracks;  ///< The events of the tracks.
  ConstView<int> input_offsets;
  ConstView<std::uint64_t> hit_offsets;
  ConstView<std::uint32_t> hit_index;
  ConstView<float> pt;
  float least_pt;
  View<int> kept;
  View<std::uint8_t> is_attached;

  SAGITTA_INLINE void operator()(Crew const& crew, int track) const {
    int const first_row = input_offsets[tracks.event_of(track)];
    auto const count = static_cast<int>(hit_offsets[track + 1] - hit_offsets[track]);
    crew.share({0, count},
               [&](int h) { is_attached[first_row + hit_index[hit_offsets[track] + h]] = 1; });
    crew.once([&] { kept[track] = pt[track] < least_pt ? 0 : count; });
  }
};

/// Lists the unattached clusters. A CPU would guess wrongly which they are, so it has no branch.
struct ListUnattached {
  static constexpr char const* label = "sagitta::compression::list_unattached";
  static constexpr int stretch = grains.clusters;
  ConstView<std::uint8_t> is_attached;
  ConstView<Stored> stored;
  EventOffsets events;
  int size;
  Appender<Stored> append;
  View<int> their_events;

  SAGITTA_INLINE void operator()(int item) const {
    Array<int, stretch> found;
    int count = 0;
    for (int i = item * stretch; i < min(size - item * stretch, stretch) + item * stretch; ++i) {
      found[count] = i;
      count += 1 - is_attached[i];
    }
    std::uint64_t const first = append.reserve(count);
    for (int k = 0; k < count; ++k) {
      append.items[first + k] = stored[found[k]];
      their_events[first + k] = events.event_of(found[k]);
    }
  }
};

struct CountKept {
  static constexpr char const* label = "sagitta::compression::count_kept";
  ConstView<int> track_offsets;
  ConstView<int> first_slots;
  ConstView<int> unattached_offsets;
  View<std::uint32_t> counts;

  SAGITTA_INLINE void operator()(int event) const {
    counts[event] = first_slots[track_offsets[event + 1]] - first_slots[track_offsets[event]] +
                    unattached_offsets[event + 1] - unattached_offsets[event];
  }
};

InputError unfit(Staged<TpcClusters> const& input, int index, std::size_t first_event) {
  TpcClusters const& c = input.host;
  auto const start = std::ranges::upper_bound(c.offsets, c.offsets.front() + index) - 1;
  std::string values;
  for_each_column(
      [&](ColumnInfo info, auto column) {
        values +=
            column.empty() ? "" : text(values.empty() ? "" : ", ", info.name, " ", +column[index]);
      },
      c);
  return InputError{text(
      "row ", input.rows.empty() ? c.offsets.front() + index - *start : input.rows[index],
      " of event ", first_event + (start - c.offsets.begin()), " (", values,
      ") does not fit the storage grid, which takes the detector's sectors and rows, pads within "
      "2^17 and times within 2^24 of 0, widths from 0 to 2047 and charges from 0 to 65535")};
}

}  // namespace

Arranged arrange(Stream& stream, Staged<TpcClusters> const& input, std::size_t first_event,
                 TrackTable const& tracks, Header& header) {
  TpcClusters const& c = input.host;
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  header.columns = (c.sigma_pad.empty() ? 0 : has_sigma_pad) |
                   (c.sigma_time.empty() ? 0 : has_sigma_time) | (c.q_max.empty() ? 0 : has_q_max) |
                   (c.q_tot.empty() ? 0 : has_q_tot) | (c.flags.empty() ? 0 : has_flags);
  header.events.resize(events.count());
  int const track_count = tracks.columns.pt.count();
  Arranged arranged{stream.buffer<Stored>(size), {}, stream.buffer<int>(track_count + 1), {}};

  launch(stream, size,
         Quantise{input.resident, events.view(), static_cast<int>(2 * header.sectors),
                  static_cast<int>(header.rows.size()), header.truncated != 0, arranged.stored});
  if (int const first = stream.read(events.view().first_invalid); first < size) {
    throw unfit(input, first, first_event);
  }

  auto const is_attached = stream.filled<std::uint8_t>(size, 0);
  launch(stream, track_count,
         MarkAttached{{tracks.offsets, events.count()},
                      events.offsets(),
                      tracks.hits.offsets,
                      tracks.hits.index,
                      tracks.columns.pt,
                      header.least_pt(),
                      arranged.first_slots,
                      is_attached});
  header.attached = counts_to_offsets(stream, arranged.first_slots);

  // No cluster is on two tracks.
  auto const loose = stream.buffer<Stored>(size - tracks.hits.index.size());
  auto const their_events = stream.buffer<int>(loose.size());
  auto const listed = stream.filled<std::uint64_t>(1, 0);
  launch(stream, (size + ListUnattached::stretch - 1) / ListUnattached::stretch,
         ListUnattached{
             is_attached, arranged.stored, events.view(), size, {loose, listed}, their_events});
  arranged.unattached = sort_clusters(stream, {loose, their_events, loose.count()}, header);

  auto const counts = stream.buffer<std::uint32_t>(events.count());
  launch(
      stream, events.count(),
      CountKept{tracks.offsets, arranged.first_slots, arranged.unattached.event_offsets, counts});
  stream.download(header.events.data(), counts.data(), counts.size());
  arranged.input_offsets = events.take_offsets();
  return arranged;
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
