#include "sagitta/algorithms/unpacker.hpp"

#include "algorithms/runtime/running.hpp"
#include "algorithms/runtime/unit_pieces.hpp"
#include "algorithms/tables/batches.hpp"

namespace sagitta {

Unpacker::Unpacker(Execution const& execution, bool strict)
    : engine_(start_engine(execution).release()),
      batch_hits_(std::min(engine_->batch_hits(),
                           (execution.memory_limit > 0 ? execution.memory_limit : no_limit) /
                               (2 * tpc_workspace_per_hit))),
      strict_(strict),
      memory_limit_(execution.memory_limit) {}

Unpacker::Unpacker(Unpacker&& other) noexcept = default;

Unpacker& Unpacker::operator=(Unpacker&& other) noexcept {
  std::swap(engine_, other.engine_);
  batch_hits_ = other.batch_hits_;
  strict_ = other.strict_;
  memory_limit_ = other.memory_limit_;
  return *this;
}

Unpacker::~Unpacker() { Retire()(engine_.release()); }

void Unpacker::decode(TpcPages const& pages, TpcGeometry const& geometry, Digits& digits,
                      RawLog& log, std::size_t first_event) {
  compute_or_clear(
      [&] {
        clear_table(digits);
        log = {};
      },
      [&] {
        auto const parts = cut_into_parts(Checked(pages, first_event).all(), geometry, batch_hits_);
        ChamberTable const chamber(geometry);
        engine_->run({task::Decode{parts, &chamber, strict_}}, {.digits = &digits, .log = &log});
      });
}

void Unpacker::decompress(std::span<std::uint8_t const> units, Clusters& clusters,
                          ClusterFilter const& filter, std::size_t first_unit) {
  compute_or_clear(
      [&] { clear_table(clusters); },
      [&] {
        if (!(filter.first_time <= filter.end_time)) {
          throw ConfigError(
              text("the times from ", filter.first_time, " to ", filter.end_time, " are no range"));
        }
        std::vector<packed::Unit> all;
        std::optional<std::uint32_t> columns;
        while (!units.empty()) {
          packed::Header const& header =
              all.emplace_back(packed::take_unit(units, first_unit++)).header;
          for (std::uint16_t const sector : filter.sectors) {
            check_range("a sector to decompress", sector, 0, 2 * header.sectors - 1);
          }
          if (header.clusters() > 0 &&
              std::exchange(columns, header.columns).value_or(header.columns) != header.columns) {
            throw InputError(
                text("unit ", all.back().number, " has other columns than those before it"));
          }
        }
        if (memory_limit_ == 0) {
          engine_->run({task::Decompress{all, filter}}, {.clusters = &clusters});
          return;
        }
        Workers workers(usage().threads);
        for (packed::Unit const& unit : all) {
          if (!fits([&] {
                unpack_in_pieces(*engine_, workers, memory_limit_, unit, filter, clusters);
              })) {
            throw MachineError(
                text("the tables of unit ", unit.number, " alone do not fit the memory limit"));
          }
        }
      });
}

Usage Unpacker::usage() const { return engine_->usage(); }

}  // namespace sagitta
