#pragma once

#include <array>
#include <compare>
#include <optional>
#include <vector>

#include "core/tables/events.hpp"
#include "sagitta/core/detector.hpp"

// The figures of merit, as docs/physics.md defines them. A figure is empty where nothing counts
// towards it. Events that are marked as failed count only in `failed_events`.
namespace sagitta {

/// An empty one is neither above nor below a bound, as a NaN is not.
struct Figure : std::optional<double> {
  using optional::optional;

  template <class Bound>
  requires std::is_arithmetic_v<Bound>
  friend std::partial_ordering operator<=>(Figure const& figure, Bound const& bound) {
    return figure.has_value() ? *figure <=> static_cast<double>(bound)
                              : std::partial_ordering::unordered;
  }
  friend std::partial_ordering operator<=>(Figure const& a, Figure const& b) {
    return b.has_value() ? a <=> *b : std::partial_ordering::unordered;
  }
};

/// Half the width of the central 68%, and the median.
Figure central_width(std::vector<double> values);
Figure median(std::vector<double> values);

class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Figure value() const {
    return count_ > 0 ? Figure(sum_ / static_cast<double>(count_)) : std::nullopt;
  }

 private:
  double sum_ = 0;
  std::size_t count_ = 0;
};

/// The particles that a tracker should find, of one kind.
struct SelectionScore {
  char const* name;
  bool primary;
  double min_pt;
  double max_pt;
  int min_rows;
  Mean efficiency{};
  Mean clone_rate{};
  Mean completeness{};
  Mean right_charge{};
};

/// How the found primaries above 1 GeV that left two hits in silicon, or in the TRD, are matched.
struct MatchingScore {
  Mean efficiency;  ///< The track has such hits, and all are the particle's.
  Mean wrong_rate;  ///< Of the tracks that have such hits: one at least is not the particle's.
};

/// A value at the direction and momentum of a particle or a track.
struct Entry {
  float pt;
  float eta;
  float phi;
  float value;
};

/// What the figures are means and widths of, for plots.
struct Entries {
  std::vector<Entry> found;      ///< Of the primary and the soft particles: 1 or 0.
  std::vector<Entry> fake;       ///< Of the tracks above the soft cut: 1 or 0.
  std::vector<Entry> pt_error;   ///< Of those particles that were found: relative.
  std::vector<Entry> phi_error;  ///< The same, in radians.
};

/// For each found cluster, the particle of the nearest known one within 1.5 pads and time bins in
/// its row, or 0.
Column<std::int32_t> nearest_labels(Clusters const& found, Clusters const& known,
                                    Truth const& truth);

/// The score of the TrackML challenge for one event, whose hits have these particles and weights:
/// the share of the weight on tracks that have most of their hits from a particle, and most of that
/// particle's. A hit on several tracks counts for the longest.
Figure trackml_score_of(Tracks const& found, std::size_t event,
                        std::span<std::int32_t const> labels, std::span<float const> weights);

/// What is known of one event's particles and tracks, once they are matched.
struct MatchedEvent {
  std::size_t event;
  std::vector<int> particle_of;   ///< For each of its tracks, a label as in `Truth::hit_particle`.
  std::vector<bool> is_findable;  ///< By label: within the η and with the rows of a primary.
};

/// A vertex belongs to the collision that gave most of its tracks, if it is within 0.5 mm and three
/// of its errors of it along z.
struct VertexScore {
  void add(MatchedEvent const& matched, Truth const& truth, Tracks const& found);

  Mean efficiency;  ///< Of the collisions with three findable primaries above 0.5 GeV.
  Mean extra;       ///< Split and false vertices, for each collision.
  std::array<std::vector<double>, 3> pulls;  ///< Along x, y and z.
};

/// The V0s within 15 MeV of the mass of a K0s.
struct KaonScore {
  void add(MatchedEvent const& matched, Truth const& truth, Tracks const& found);

  Mean efficiency;  ///< Of the decays into two findable pions above 0.3 GeV.
  Mean purity;
  std::vector<double> mass_errors;  ///< In GeV, of all V0s that are such a pair.
};

/// The residuals of the hits that are in their fits, in each layer or band of rows.
struct ResidualScore {
  struct Band {
    std::array<std::vector<double>, 2> residuals;  ///< Along u and v.
    std::array<std::vector<double>, 2> pulls;
  };

  explicit ResidualScore(Detector const& detector);
  /// `hits` are those that the tracks name. Without layers, all are in the first band.
  void add(HitTable const& hits, Tracks const& found);

  int rows_per_band;
  std::vector<Band> bands;
};

/// Tracks against simulation truth, summed over the events added.
struct TruthScore {
  /// In a TPC, particles must cross the share of the rows that 70 and 30 are of ALICE's 152.
  explicit TruthScore(Detector const& detector);

  /// Throws InputError if the tables do not belong together.
  void add(HitTable const& hits, Truth const& truth, Tracks const& found,
           MatchingTables const& matching = {});
  /// The same for tracks of the `clusters` that were found in the digits of the true `hits`.
  void add(HitTable const& hits, Truth const& truth, Clusters const& clusters, Tracks const& found,
           MatchingTables const& matching = {});

  [[nodiscard]] SelectionScore const& primary() const { return selections[0]; }
  [[nodiscard]] SelectionScore const& soft() const { return selections[1]; }
  [[nodiscard]] SelectionScore const& secondary() const { return selections[2]; }
  [[nodiscard]] SelectionScore const& triplet() const { return selections[2]; }
  /// Only a silicon detector has these.
  [[nodiscard]] SelectionScore const& displaced() const { return selections.at(3); }
  [[nodiscard]] Figure dedx_resolution() const;

  double min_purity;
  double max_eta;
  std::size_t tracks = 0;
  std::size_t failed_events = 0;
  Mean fake_rate;
  Mean soft_fake_rate;
  Mean trackml_score;  ///< Of the events whose hits have weights.
  std::vector<SelectionScore> selections;
  std::vector<double> pt_errors;  ///< Relative, of primaries from 1 to 2 GeV.
  std::vector<double> pulls;      ///< Of their q/pT.
  /// Of d0, z0, φ, tan λ and q/pT at the beam line, for all found primaries.
  std::array<std::vector<double>, state_size> perigee_pulls;
  /// Of primary pions of 0.4 to 0.6 GeV with 120 of a track's 152 possible hits.
  std::vector<double> pion_dedx;
  int dedx_hits;
  PerSource<MatchingScore> matched;
  VertexScore vertices;
  KaonScore kaons;
  Entries entries;

 private:
  /// `labels` and `offsets` are of the hits that the tracks name.
  void add(HitTable const& hits, Truth const& truth, std::span<std::int32_t const> labels,
           std::span<std::uint64_t const> offsets, Tracks const& found,
           MatchingTables const& matching);
};

/// Tracks against an experiment's own, summed over the events added.
struct ReferenceScore {
  void add(ReferenceTracks const& known, Tracks const& found);

  std::size_t tracks = 0;
  std::size_t failed_events = 0;
  Mean efficiency;
  Mean clone_rate;
  std::vector<double> pt_errors;
  std::vector<double> phi_errors;
  Entries entries;
};

}  // namespace sagitta
