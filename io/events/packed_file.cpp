// The table of packed clusters in an event file.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/formats/packed_format.hpp"
#include "io/events/event_file.hpp"

namespace sagitta {
namespace {

constexpr char const* bytes_name = "/tpc_packed/bytes";
constexpr char const* unit_offsets_name = "/tpc_packed/unit_offsets";
constexpr char const* unit_events_name = "/tpc_packed/unit_events";
constexpr char const* offsets_name = "/tpc_packed/offsets";

/// As much of the packed bytes as can be read.
Column<std::uint8_t> salvage(hdf5::Reader const& file) {
  constexpr std::uint64_t piece = 1U << 16U;
  Column<std::uint8_t> bytes;
  try {
    std::uint64_t const size = std::min<std::uint64_t>(
        file.rows(bytes_name), std::filesystem::file_size(file.path()) + piece);
    for (Column<std::uint8_t> some; bytes.size() < size;
         bytes.insert(bytes.end(), some.begin(), some.end())) {
      file.read(bytes_name, {bytes.size(), std::min(bytes.size() + piece, size)}, some);
    }
  } catch (InputError const&) {
    return bytes;
  }
  return bytes;
}

/// A table that cannot be opened counts too.
bool holds(hdf5::Reader const& file, char const* table) {
  try {
    return file.has(table);
  } catch (InputError const&) {
    return true;
  }
}

/// Throws the Reader's own refusal of a table of pandas, under whatever name the file has one.
void refuse_data_frames(hdf5::Reader const& file) {
  for (std::string const& name : file.members("/")) {
    if (file.is_text("pandas_type", "/" + name)) {
      static_cast<void>(file.rows("/" + name + "/offsets"));
    }
  }
}

}  // namespace

void write_packed(hdf5::Writer& file, Packed const& packed) {
  file.append(bytes_name, packed.bytes);
  file.append_offsets(unit_offsets_name, packed.unit_offsets);
  file.append_offsets(unit_events_name, packed.unit_events);
  file.append_offsets(offsets_name, packed.offsets);
}

void explain_damage(std::filesystem::path const& path) {
  std::optional<hdf5::Reader> file;
  try {
    file.emplace(path, hdf5::Reader::Accept::cut_short);
  } catch (InputError const&) {
    return;
  }
  if (std::ranges::none_of(
          std::array{cluster_table, point_table, packed_table, digit_table, page_table},
          [&](char const* table) { return holds(*file, table); })) {
    refuse_data_frames(*file);
  }
  try {
    packed::check_all(salvage(*file), 0);
  } catch (InputError const& error) {
    file->fail(fmt::format("is damaged or cut short: {}: {}", packed_table, error.what()));
  }
}

PackedIndex::PackedIndex(hdf5::Reader const& file)
    : unit_offsets(file.offsets(unit_offsets_name, file.stored_rows(bytes_name))) {
  file.read(offsets_name, {0, file.stored_rows(offsets_name)}, offsets);
  check_offsets(offsets, offsets.empty() ? 0 : offsets.back(),
                fmt::format("{}: {}", file.path().string(), offsets_name));
  unit_events = file.offsets(unit_events_name, offsets.size() - 1);
  if (unit_events.size() != unit_offsets.size()) {
    file.fail(fmt::format("{} and {} differ in length", unit_events_name, unit_offsets_name));
  }
}

void PackedIndex::read(hdf5::Reader const& file, Events events, PackedEvents& into) const {
  auto const unit_of = [this](std::uint64_t event) -> std::uint64_t {
    return std::ranges::upper_bound(unit_events, event) - unit_events.begin() - 1;
  };
  std::uint64_t const first = unit_of(events.begin);
  std::uint64_t const end = events.size() > 0 ? unit_of(events.end - 1) + 1 : first;
  file.read(bytes_name, {unit_offsets[first], unit_offsets[end]}, into.bytes);
  slice_offsets(offsets, events, into.offsets);
  into.first_unit = first;
  into.skipped = events.begin - unit_events[first];

  // The units' own counts have checksums, which the index has not.
  std::span<std::uint8_t const> rest = into.bytes;
  for (std::uint64_t unit = first; unit < end; ++unit) {
    std::vector<std::uint32_t> counts;
    try {
      counts = packed::take_unit(rest, unit).header.events;
    } catch (InputError const& error) {
      file.fail(fmt::format("{}: {}", packed_table, error.what()));
    }
    bool agrees = counts.size() == unit_events[unit + 1] - unit_events[unit] &&
                  rest.size() == unit_offsets[end] - unit_offsets[unit + 1];
    for (std::size_t i = 0; agrees && i < counts.size(); ++i) {
      agrees = counts[i] == offsets[unit_events[unit] + i + 1] - offsets[unit_events[unit] + i];
    }
    if (!agrees) {
      file.fail(fmt::format("{}: the offsets disagree with the header block of unit {}",
                            packed_table, unit));
    }
  }
}

}  // namespace sagitta
