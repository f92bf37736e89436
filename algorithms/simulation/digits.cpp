// From clusters to what the pads read.
#include <algorithm>
#include <array>
#include <cmath>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

// In ADC counts.
constexpr double pad_noise = 1;
constexpr double threshold = 2;
constexpr double full_scale = 1023;
constexpr double negligible = 0.3;

/// A cluster's charge goes to this many pads and time bins on each side.
constexpr int reach = 2;

struct Deposit {
  std::uint64_t cell;  ///< Sector, row, time and pad, in 9, 12, 24 and 16 bits.
  double charge;
};

/// The shares of a Gaussian that the cells around its centre get.
std::array<double, 2 * reach + 1> shares_of(double centre, double sigma) {
  std::array<double, 2 * reach + 1> shares{};
  double sum = 0;
  for (int i = 0; i <= 2 * reach; ++i) {
    sum += shares.at(i) =
        std::exp(-0.5 * std::pow((std::round(centre) + i - reach - centre) / sigma, 2));
  }
  for (double& share : shares) {
    share /= sum;
  }
  return shares;
}

void spread(Clusters const& c, std::size_t i, int pads, std::vector<Deposit>& deposits) {
  auto const by_pad = shares_of(c.pad[i], c.sigma_pad[i]);
  auto const by_time = shares_of(c.time[i], c.sigma_time[i]);
  std::uint64_t const line = std::uint64_t{c.sector[i]} << 12U | c.row[i];
  for (int t = 0; t <= 2 * reach; ++t) {
    for (int p = 0; p <= 2 * reach; ++p) {
      long const time = std::lround(c.time[i]) + t - reach;
      long const pad = std::lround(c.pad[i]) + p - reach;
      double const charge = c.q_tot[i] * by_time.at(t) * by_pad.at(p);
      if (time >= 0 && time < 1 << 24 && pad >= 0 && pad < pads && charge > negligible) {
        deposits.push_back({(line << 24U | time) << 16U | pad, charge});
      }
    }
  }
}

}  // namespace

void digitise(TpcGeometry const& geometry, Clusters const& clusters, std::size_t event,
              Random& random, Digits& digits, std::span<float const> gains) {
  ChamberTable const table(geometry);
  Chamber const chamber = table.view();
  std::vector<Deposit> deposits;
  for (std::size_t i = clusters.offsets[event]; i < clusters.offsets[event + 1]; ++i) {
    spread(clusters, i, chamber.rows[clusters.row[i]].pads, deposits);
  }
  std::ranges::stable_sort(deposits, {}, &Deposit::cell);
  std::normal_distribution noise(0.0, pad_noise);
  for (std::size_t i = 0; i < deposits.size();) {
    std::uint64_t const cell = deposits[i].cell;
    auto const sector = static_cast<std::uint16_t>(cell >> 52U);
    auto const row = static_cast<std::uint16_t>(cell >> 40U & 0xFFFU);
    auto const pad = static_cast<std::uint16_t>(cell);
    double const gain = gains.empty() ? 1 : gains[chamber.pad_number(sector, row, pad)];
    double charge = noise(random);
    for (; i < deposits.size() && deposits[i].cell == cell; ++i) {
      charge += gain * deposits[i].charge;
    }
    if (charge > threshold) {
      digits.sector.push_back(sector);
      digits.row.push_back(row);
      digits.time.push_back(static_cast<std::uint32_t>(cell >> 16U & 0xFFFFFFU));
      digits.pad.push_back(pad);
      push(digits.charge, std::min(charge, full_scale));
    }
  }
  digits.offsets.push_back(digits.charge.size());
}

}  // namespace sagitta
