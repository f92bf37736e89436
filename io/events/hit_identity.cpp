#include "io/events/hit_identity.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sagitta {
namespace {

template <class T>
std::uint32_t extend(std::uint32_t sum, T const* values, std::size_t count) {
  return count == 0 ? sum : crc32_z(sum, reinterpret_cast<Bytef const*>(values), count * sizeof(T));
}

/// The same for both zeros and for every NaN, which a change of the stored type may not keep.
std::uint32_t word_of(float value) {
  auto const bits = std::bit_cast<std::uint32_t>(value);
  std::uint32_t const size = bits & 0x7FFFFFFFU;
  return size == 0 || size > 0x7F800000U ? 0 : bits;
}

/// Three columns in one word, which changes with each. That leaves a third to sum.
std::uint32_t fold(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  return a + std::rotl(b, 11) + std::rotl(c, 22);
}

std::uint32_t pair_of(std::uint32_t high, std::uint32_t low) { return high << 16U | low; }

/// The CRC-32 of `word_of(row)` over each event's rows, started from their number. A thread takes
/// at most `stretch` rows at a time, and their sums are then joined.
template <class Word>
Checksums by_event(Workers& workers, std::span<std::uint64_t const> offsets, Word const& word_of,
                   std::uint64_t stretch = 1U << 18U) {
  struct Part {
    std::size_t event;
    std::uint64_t first;
    std::uint64_t end;
    std::uint32_t sum;
  };
  std::vector<Part> parts;
  for (std::size_t event = 0; event + 1 < offsets.size(); ++event) {
    auto seed = static_cast<std::uint32_t>(offsets[event + 1] - offsets[event]);
    for (std::uint64_t row = offsets[event]; row < offsets[event + 1]; row += stretch) {
      parts.push_back(
          {event, row, std::min(row + stretch, offsets[event + 1]), std::exchange(seed, 0)});
    }
  }
  workers.for_each(parts.size(), [&](std::size_t item) {
    Part& part = parts[item];
    std::array<std::uint32_t, 1024> words{};
    for (std::uint64_t row = part.first; row < part.end; row += words.size()) {
      std::size_t const count = std::min<std::uint64_t>(words.size(), part.end - row);
      for (std::size_t i = 0; i < count; ++i) {
        words[i] = word_of(row + i);
      }
      part.sum = extend(part.sum, words.data(), count);
    }
  });
  Checksums sums(std::max<std::size_t>(offsets.size(), 1) - 1, 0);
  for (Part const& part : parts) {
    auto const bytes = static_cast<z_off_t>(sizeof(std::uint32_t) * (part.end - part.first));
    sums[part.event] = part.first == offsets[part.event]
                           ? part.sum
                           : crc32_combine(sums[part.event], part.sum, bytes);
  }
  return sums;
}

Checksums checksums_of(TpcClusters const& c, Workers& workers) {
  return by_event(workers, c.offsets, [&](std::size_t i) {
    return fold(pair_of(c.sector[i], c.row[i]), word_of(c.pad[i]), word_of(c.time[i]));
  });
}

Checksums checksums_of(SpacePoints const& p, Workers& workers) {
  return by_event(workers, p.offsets, [&](std::size_t i) {
    return fold(word_of(p.x[i]), word_of(p.y[i]), word_of(p.z[i]));
  });
}

Checksums checksums_of(TpcDigits const& d, Workers& workers) {
  return by_event(workers, d.offsets, [&](std::size_t i) {
    return fold(pair_of(d.sector[i], d.row[i]) + std::rotl(word_of(d.charge[i]), 5), d.pad[i],
                d.time[i]);
  });
}

Checksums checksums_of(Pages const& pages, Workers& workers) {
  constexpr std::uint64_t pages_per_stretch = 128;
  return by_event(
      workers, pages.offsets,
      [&](std::size_t i) {
        return extend(pair_of(pages.sector[i], pages.endpoint[i]), &pages.pages[i * page_bytes],
                      page_bytes);
      },
      pages_per_stretch);
}

std::string checksum_of(std::vector<float> const& axes,
                        std::initializer_list<std::span<float const>> grids) {
  std::uint32_t sum = extend(0, axes.data(), axes.size());
  std::size_t values = 0;
  for (auto const grid : grids) {
    sum = extend(sum, grid.data(), grid.size());
    values += grid.size();
  }
  return values == 0 ? no_map : fmt::format("{:08x}", sum);
}

/// It looks for an even sample of the found clusters. In central Pb-Pb, the digits of another
/// event lie that near to a few in a hundred.
template <class Known>
bool most_are_near(TpcClusters const& found, Known const& known, std::size_t event) {
  constexpr std::uint64_t sample_size = 256;
  constexpr float reach = 0.5F;
  struct Sought {
    std::uint32_t row;
    float pad;
    float time;
    bool is_near = false;
  };
  std::vector<Sought> sample;
  std::uint64_t const end = found.offsets[event + 1];
  std::uint64_t const step = (end - found.offsets[event]) / sample_size + 1;
  for (std::uint64_t i = found.offsets[event]; i < end; i += step) {
    sample.push_back({pair_of(found.sector[i], found.row[i]), found.pad[i], found.time[i]});
  }
  std::ranges::sort(sample, {}, &Sought::row);
  for (std::uint64_t i = known.offsets[event]; i < known.offsets[event + 1]; ++i) {
    std::uint32_t const row = pair_of(known.sector[i], known.row[i]);
    for (auto one = std::ranges::lower_bound(sample, row, {}, &Sought::row);
         one != sample.end() && one->row == row; ++one) {
      one->is_near = one->is_near || (std::abs(one->pad - known.pad[i]) <= reach &&
                                      std::abs(double{one->time} - known.time[i]) <= reach);
    }
  }
  return 2 * std::ranges::count_if(sample, &Sought::is_near) >= std::ssize(sample);
}

}  // namespace

Checksums checksums_of(TpcClusters const& clusters) {
  Workers one_thread;
  return checksums_of(clusters, one_thread);
}

HitChecksums checksums_of(EventData const& data, Workers& workers) {
  HitChecksums sums;
  for (Source const& source : sources) {
    sums.matched[source] = checksums_of(data.matching[source].view(), workers);
    sums.matched[source].resize(data.events(), 0);
  }
  if (data.kind == EventData::Kind::hits) {
    sums.hits = data.hits.is_clusters ? checksums_of(data.hits.clusters(), workers)
                                      : checksums_of(data.hits.points(), workers);
  } else if (data.kind == EventData::Kind::digits) {
    sums.hits = checksums_of(data.digits.view(), workers);
  } else if (data.kind == EventData::Kind::pages) {
    sums.hits = checksums_of(data.pages, workers);
  }
  return sums;
}

std::string checksum_of(FieldMap const& map) {
  if (map.is_spatial()) {
    return checksum_of({map.x.first, map.x.last, map.y.first, map.y.last, map.z.first, map.z.last},
                       {map.bx, map.by, map.bz});
  }
  return checksum_of({map.r.first, map.r.last, map.z.first, map.z.last}, {map.br, map.bz});
}

std::string checksum_of(Calibration const& calibration) {
  DistortionMap const& map = calibration.distortion;
  return checksum_of({map.drift.first, map.drift.last},
                     {calibration.pad_gain, map.dx, map.dy, map.dz});
}

bool stem_from(TpcClusters const& found, TpcClusters const& known, std::size_t event) {
  return most_are_near(found, known, event);
}

bool stem_from(TpcClusters const& found, TpcDigits const& known, std::size_t event) {
  return most_are_near(found, known, event);
}

}  // namespace sagitta
