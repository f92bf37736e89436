#pragma once

#include <memory>

#include "io/csv/particles.hpp"

// Files of space points, with the files of truth that belong to them.
namespace sagitta {

/// Reads files of hits in turn. Failures are ConfigErrors that name the file.
class PointFiles {
 public:
  /// `detector` may be null. Both arguments must outlive this.
  PointFiles(Detector const* detector, ImportOptions const& options)
      : detector_(detector), options_(options) {}

  /// Hands over the parts of a file with their truth. Without `particles`, those are the ones
  /// that lie beside a file of TrackML or ACTS, if any. Files in a row may share one table.
  void read(std::string const& hits, std::string particles, ImportSink const& take);

  [[nodiscard]] LabelCounts const& counts() const { return counts_; }

 private:
  void add_truth(std::string const& hits, std::string& particles, Imported& part);

  Detector const* detector_;
  ImportOptions const& options_;
  std::string table_path_;
  std::unique_ptr<ParticleTable> table_;
  LabelCounts counts_;
};

/// The names that the other files of its event may have, beside a file of TrackML or ACTS.
std::vector<std::string> companions_of(std::filesystem::path const& hits);

}  // namespace sagitta
