#include "algorithms/compression/headers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace sagitta::packed {
namespace {

std::uint32_t fixed(double value, int bits, std::uint32_t least, std::uint32_t most) {
  return static_cast<std::uint32_t>(
      std::clamp<double>(std::round(std::ldexp(value, bits)), least, most));
}

/// Appends the gains of a Kalman filter for a parabola over equal steps, in units of a step and of
/// a cluster's error. `curve` is the spread of its quadratic term at the start. The others are what
/// each step adds at random to that and to the slope.
void add_gains(double curve, double curve_noise, double slope_noise, std::vector<Gain>& gains) {
  using Vector = std::array<double, 3>;
  std::array<Vector, 3> c{{{1e9, 0, 0}, {0, 200, 0}, {0, 0, curve * curve}}};
  auto const step = [](Vector const& v) {
    return Vector{v[0] + v[1] + v[2], v[1] + 2 * v[2], v[2]};
  };
  for (int age = 0; age < ages; ++age) {
    Vector const first = c[0];
    Vector gain{};
    for (std::size_t i = 0; i < 3; ++i) {
      gain.at(i) = first.at(i) / (first[0] + 1);
      for (std::size_t j = 0; j < 3; ++j) {
        c.at(i).at(j) -= gain.at(i) * first.at(j);
      }
    }
    gains.push_back({fixed(1 - gain[0], 12, 0, 1U << 12U), fixed(gain[1], 15, 0, 1U << 16U),
                     fixed(gain[2], 18, 0, 1U << 18U)});
    std::array const half{step(c[0]), step(c[1]), step(c[2])};
    for (std::size_t i = 0; i < 3; ++i) {
      c.at(i) = step({half[0].at(i), half[1].at(i), half[2].at(i)});
    }
    c[1][1] += slope_noise * slope_noise;
    c[2][2] += curve_noise * curve_noise;
  }
}

}  // namespace

Header start_header(Chamber const& chamber, Compression const& options) {
  Header header;
  header.truncated = options.truncate ? 1 : 0;
  header.drop_below_kev = fixed(1e6 * options.drop_below_pt, 0, 0, UINT32_MAX);
  header.sectors = chamber.sectors;
  // A track enters the next sector at another angle only where the rows have a corner there.
  double const corner =
      chamber.shape == PlaneShape::wedge ? 2 * std::numbers::pi / chamber.sectors : 0;
  header.sector_tan = fixed(std::tan(corner), 16, 0, 1U << 20U);
  PlaneRow const& usual = chamber.rows[chamber.rows.size() / 2];
  header.diagonal = fixed(position_steps * usual.height / usual.pad_width, y_bits, 1, 1U << 22U);
  float const origin =
      std::min(chamber.rows.front().x, 0.F);  // Only a rectangle's may be negative.
  for (PlaneRow const& row : chamber.rows) {
    header.rows.push_back({fixed((row.x - origin) / usual.height, x_bits, 0, 1U << 24U),
                           fixed(row.pad_width / usual.pad_width, y_bits, 1, 1U << 20U),
                           static_cast<std::uint32_t>(row.pads)});
  }
  // For rows 1 cm apart, errors of 0.7 mm and 0.5 T.
  double pt = stiffest_pt;
  for (int stiffness = 0; stiffness < stiffnesses; ++stiffness, pt /= 2) {
    add_gains((0.01 + 0.0005 / pt) / pt, 4e-4 / (pt * pt), (1.2e-3 + 1e-4 / pt) / pt, header.gains);
  }
  return header;
}

void set_frequencies(std::span<int const> counts, bool is_sample, Header& header) {
  header.least_frequency = is_sample ? 1 : 0;
  header.frequencies.assign(counts.size(), 0);
  std::uint32_t const slots = context_slots - header.least_frequency * symbols;
  for (std::size_t first = 0; first < counts.size(); first += symbols) {
    auto const own = counts.subspan(first, symbols);
    auto const row = std::span(header.frequencies).subspan(first, symbols);
    std::uint64_t const total = std::accumulate(own.begin(), own.end(), std::uint64_t{0});
    if (total == 0) {
      continue;
    }
    std::ranges::transform(own, row.begin(), [&](std::uint64_t count) {
      return std::max<std::uint32_t>(count > 0 && !is_sample ? 1 : 0,
                                     (count * slots + total / 2) / total);
    });
    // What rounding leaves over is made up by the commonest symbols, which feel it least.
    for (std::uint32_t sum = std::accumulate(row.begin(), row.end(), 0U); sum != slots;) {
      std::uint32_t const change = sum < slots ? slots - sum : ~0U;
      *std::ranges::max_element(row) += change;
      sum += change;
    }
  }
}

}  // namespace sagitta::packed
