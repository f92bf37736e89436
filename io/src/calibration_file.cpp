#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sagitta/io/config.hpp"
#include "sagitta/io/detail/event_file.hpp"

namespace sagitta {
namespace {

void read_gains(hdf5::Reader const& file, TpcGeometry const& tpc, std::vector<float>& gains) {
  Column<float> values;
  auto const per_sector = static_cast<std::size_t>(tpc.first_pads().back());
  std::uint64_t const sectors = file.rows("/pad_gain", per_sector);
  if (sectors != std::uint64_t{2} * tpc.sectors) {
    file.fail(
        fmt::format("/pad_gain has {} sectors, but the detector has {}", sectors, 2 * tpc.sectors));
  }
  file.read("/pad_gain", {0, sectors}, values, per_sector);
  gains.assign(values.begin(), values.end());
}

void read_dead_pads(hdf5::Reader const& file, TpcGeometry const& tpc, std::vector<float>& gains) {
  std::vector<int> const first = tpc.first_pads();
  gains.resize(std::size_t{2} * tpc.sectors * first.back(), 1);
  hdf5::Rows const all{0, std::max({file.rows("/dead_pads/sector"), file.rows("/dead_pads/row"),
                                    file.rows("/dead_pads/pad")})};
  Column<std::uint16_t> sector;
  Column<std::uint16_t> row;
  Column<std::uint16_t> pad;
  file.read("/dead_pads/sector", all, sector);
  file.read("/dead_pads/row", all, row);
  file.read("/dead_pads/pad", all, pad);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (sector[i] >= 2 * tpc.sectors || row[i] >= tpc.rows.size() ||
        pad[i] >= tpc.rows[row[i]].pads) {
      file.fail(
          fmt::format("row {} of /dead_pads (sector {}, row {}, pad {}) is not in the detector", i,
                      sector[i], row[i], pad[i]));
    }
    gains[std::size_t{sector[i]} * first.back() + first[row[i]] + pad[i]] = 0;
  }
}

}  // namespace

Calibration load_calibration(std::filesystem::path const& path, Detector const& detector) {
  hdf5::Reader const file(path);
  check_format(file);
  if (!detector.tpc.takes_clusters()) {
    file.fail("a calibration is for a TPC with pads");
  }
  Calibration calibration;
  if (file.has("/pad_gain")) {
    read_gains(file, detector.tpc, calibration.pad_gain);
  }
  if (file.has("/dead_pads")) {
    read_dead_pads(file, detector.tpc, calibration.pad_gain);
  }
  if (calibration == Calibration{}) {
    file.fail(fmt::format("has neither /pad_gain nor /dead_pads; it holds: {}",
                          fmt::join(file.members("/"), ", ")));
  }
  try {
    calibration.validate(detector);
  } catch (ConfigError const& error) {
    file.fail(error.what());
  }
  return calibration;
}

}  // namespace sagitta
