#pragma once

#include "io/csv/event_rows.hpp"
#include "io/csv/point_import.hpp"

// Truth from text tables: the ids of the hits' particles, and tables of those particles.
namespace sagitta {

/// particle_id, and the other four parts of a barcode of ACTS.
inline constexpr std::size_t particle_column_count = 5;
std::vector<CsvColumn> particle_id_columns(bool required);

/// For a table that has those columns from `first` on: tells whether its ids are barcodes in parts,
/// and drops the other parts if not.
bool settle_particle_id(CsvReader& table, std::size_t first);
ParticleId read_particle_id(CsvReader& table, std::size_t first, bool is_barcode);

/// How the hits' ids were taken.
struct LabelCounts {
  std::uint64_t of_particles = 0;
  std::uint64_t unlisted = 0;  ///< Noise, since the table of particles lacks theirs.
  std::uint64_t zero = 0;      ///< Noise, for their id of 0.
  std::uint64_t negative = 0;  ///< Noise, for their id below that.
};

/// Gives some events the truth of their ids alone. Each event's particles count from 1 by id.
void number_particles(Imported& events, ImportOptions const& options, LabelCounts& counts);

/// A table of true particles, for the events of one file of hits or of several.
class ParticleTable {
 public:
  /// Its events are told apart, and its lengths are by default, as those of `hits`.
  ParticleTable(std::filesystem::path const& path, Imported const& hits,
                ImportOptions const& options);

  /// Gives some events their particles, in the order of the table, and labels their hits.
  void add_truth(Imported& events, LabelCounts& counts);

 private:
  struct Row {
    ParticleId id;
    std::uint64_t line;
    std::array<float, 3> momentum, place;
    std::int32_t pdg;
    std::uint32_t event;
    std::int8_t charge;
    bool is_primary;
  };

  void settle_columns(Imported const& hits);
  Row read_row(bool is_barcode, double unit);
  std::vector<Row> rows_of(Imported const& events, std::size_t event);
  /// Returns the number of each particle, from 1.
  std::map<ParticleId, std::int32_t> append_event(std::vector<Row> const& rows, Truth& truth) const;

  ImportOptions const& options_;
  CsvReader table_;
  EventNumbers events_;
  EventRows<Row> rows_;
  std::vector<bool> is_taken_;  ///< By event.
};

}  // namespace sagitta
