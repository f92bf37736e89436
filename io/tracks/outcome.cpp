#include "io/tracks/outcome.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cstring>
#include <fstream>

#include "core/tables/columns.hpp"

namespace sagitta {
namespace {

using Checksum = std::uint32_t;

/// Calls `visit` with each number and each vector of an outcome.
template <class Visit, class Whole>
void for_each_part(Visit const& visit, Whole& outcome) {
  auto const each = [&](auto&... parts) { (visit(parts), ...); };
  auto& [clusters, tracks, log] = outcome.result;
  each(outcome.from.file, outcome.from.first_event, outcome.from.labels.id,
       outcome.from.labels.time_origin, outcome.from.labels.status, outcome.from.checksums.hits,
       outcome.input_offsets, clusters.offsets, tracks.offsets, tracks.rejected_hits, tracks.status,
       tracks.cut_offsets, tracks.cut_times, log.rejected_digits, log.duplicate_digits,
       log.page_faults, log.hot_pads);
  for (Source const& source : sources) {
    visit(outcome.from.checksums.matched[source]);
  }
  for_each_column([&](ColumnInfo, auto& column) { visit(column); }, clusters);
  for_each_hit_list([&](auto, auto list) { each(list.offsets, list.index); }, tracks);
  for_each_track_column([&](auto, auto, auto& column) { visit(column); }, tracks);
  for_each_column([&](ColumnInfo, auto& column) { visit(column); }, tracks.track_hits);
  for_each_event_table(
      [&](auto, auto& table) {
        visit(table.offsets);
        for_each_column([&](ColumnInfo, auto& column) { visit(column); }, table);
      },
      tracks);
}

Checksum checksum(std::span<std::uint8_t const> bytes) {
  return crc32_z(1, bytes.data(), bytes.size());
}

}  // namespace

Bytes serialise(Outcome const& outcome) {
  Bytes bytes;
  auto const put = [&]<class T>(T const* values, std::size_t count) {
    auto const* const first = reinterpret_cast<std::uint8_t const*>(values);
    bytes.insert(bytes.end(), first, first + count * sizeof(T));
  };
  for_each_part(
      [&]<class Part>(Part const& part) {
        if constexpr (std::is_arithmetic_v<Part>) {
          put(&part, 1);
        } else {
          std::uint64_t const count = part.size();
          put(&count, 1);
          put(part.data(), count);
        }
      },
      outcome);
  Checksum const sum = checksum(bytes);
  put(&sum, 1);
  return bytes;
}

bool deserialise(std::span<std::uint8_t const> bytes, Outcome& outcome) {
  if (bytes.size() <= sizeof(Checksum)) {
    return false;
  }
  Checksum const sum = checksum(bytes.first(bytes.size() - sizeof(Checksum)));
  bool whole = std::memcmp(&sum, bytes.last(sizeof sum).data(), sizeof sum) == 0;
  auto const take = [&]<class T>(T* values, std::size_t count) {
    whole = whole && count <= bytes.size() / sizeof(T);
    if (whole && count > 0) {
      std::memcpy(values, bytes.data(), count * sizeof(T));
      bytes = bytes.subspan(count * sizeof(T));
    }
  };
  for_each_part(
      [&]<class Part>(Part& part) {
        if constexpr (std::is_arithmetic_v<Part>) {
          take(&part, 1);
        } else {
          std::uint64_t count = 0;
          take(&count, 1);
          part.resize(std::min<std::uint64_t>(count, bytes.size()));
          take(part.data(), count);
        }
      },
      outcome);
  return whole && bytes.size() == sizeof sum;
}

std::string fingerprint(std::filesystem::path const& path) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(1U << 20U, 0);
  std::uint64_t size = 0;
  uLong sum = 0;
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    sum = crc32_z(sum, reinterpret_cast<Bytef const*>(piece.data()), file.gcount());
    size += file.gcount();
  }
  if (!file.eof()) {
    throw InputError(fmt::format("{}: cannot be read", path.string()));
  }
  return fmt::format("{} bytes with CRC {:08x}", size, sum);
}

}  // namespace sagitta
