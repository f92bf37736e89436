#pragma once

#include <array>
#include <cmath>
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

/// A user's own selection. What is not given is as for the primaries.
struct SelectionCuts {
  std::optional<double> min_pt{};
  std::optional<double> max_pt{};
  std::optional<double> max_eta{};
  std::optional<int> min_hits{};       ///< Counted as layers or rows with a hit.
  std::optional<double> max_radius{};  ///< Of production. With it, a particle need be no primary.
  std::optional<double> min_purity{};

  /// Whether any limits the particles, as the purity does not.
  [[nodiscard]] bool limits() const {
    return min_pt || max_pt || max_eta || min_hits || max_radius;
  }
  [[nodiscard]] bool takes(double pt, double eta) const {
    return (!min_pt || pt > *min_pt) && (!max_pt || pt <= *max_pt) &&
           (!max_eta || std::abs(eta) < *max_eta);
  }
};

/// What a file's truth tells, and the field and the beam line that its tracks were fitted with.
struct TruthContext {
  bool has_momenta = true;  ///< Else it has only the particle of each hit.
  bool has_vertices = false;
  Conditions run{};  ///< Only `bz` and the beam line count.
};

/// The particles that a tracker should find, of one kind.
struct SelectionScore {
  char const* name;
  bool primary = false;
  double min_pt = 0;
  double max_pt = 0;
  int min_rows = 0;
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

/// A value at some other quantity.
struct ValueAt {
  float at;
  float value;
};

/// What the figures are means and widths of, for plots. The particles are those of the user's
/// selection, or without one the primary and the soft ones.
struct Entries {
  std::vector<Entry> found;              ///< 1 or 0.
  std::vector<ValueAt> found_by_radius;  ///< The same, wherever they were made.
  std::vector<ValueAt> found_by_hits;    ///< The same, however few layers they have.
  std::vector<Entry> fake;               ///< Of the tracks in their range: 1 or 0.
  // The rest is of the particles that were found, and of their best tracks.
  std::vector<Entry> completeness, holes, clones;
  std::vector<Entry> pt_error;            ///< Relative.
  std::vector<Entry> phi_error;           ///< In radians.
  std::vector<Entry> d0_error, z0_error;  ///< In cm.
};

/// What an event's hits and tracks say of one particle.
struct ParticleMatch {
  int hits = 0;  ///< Among those that the tracks name.
  int rows = 0;  ///< Layers or rows with a hit.
  int tracks = 0;
  int best_hits = 0;
  std::size_t best = 0;                    ///< The track with most of its hits.
  std::optional<std::uint64_t> innermost;  ///< Of space points: its hit nearest to the z axis.
  bool is_found_primary = false;
};

/// One event's particles and tracks. A label is as in `Truth::hit_particle`.
struct MatchedEvent {
  /// `hits` are the truth's, and `labels` are of the event's hits that the tracks name. Throws
  /// InputError if the tables do not belong together.
  MatchedEvent(std::size_t number, HitTable const& hits, Truth const& truth,
               std::span<std::int32_t const> labels, Tracks const& found, double min_purity);

  std::size_t event;
  std::vector<ParticleMatch> particles;  ///< By label, with the noise first.
  std::vector<int> particle_of;          ///< For each of its tracks; 0 for a fake.
  std::vector<bool> is_findable;  ///< By label: within the η and with the rows of a primary.
};

/// A particle as selections see it. With ids alone, its direction and radius are those of its
/// innermost hit. What is not known is NaN.
struct TrueParticle {
  TrueParticle(HitTable const& hits, Truth const& truth, std::size_t in_truth,
               ParticleMatch const& match, TruthContext const& context);

  /// Adds the entries of one that was found.
  void add_track(Truth const& truth, ParticleMatch const& match, Tracks const& found,
                 TruthContext const& context, Entries& entries) const;
  [[nodiscard]] Entry entry(double value) const;

  std::size_t row;
  double pt = NAN;
  double eta = NAN;
  double phi = NAN;
  double radius = NAN;  ///< From the beam line.
  int rows;
  bool primary;
};

/// Without silicon hits, the z0 of continuous readout is no measurement.
inline bool measures_z0(Tracks const& found, std::size_t track) {
  return found.t0_error[track] == 0 || found.its_offsets[track + 1] > found.its_offsets[track];
}

inline bool has_failed(Tracks const& found, std::size_t event) {
  return event < found.status.size() && found.status[event] != event_status::done;
}

/// For each found cluster, the particle of the nearest known one within 1.5 pads and time bins in
/// its row, or 0.
Column<std::int32_t> nearest_labels(Clusters const& found, Clusters const& known,
                                    Truth const& truth);

/// The score of the TrackML challenge for one event, whose hits have these particles and weights:
/// the share of the weight on tracks that have most of their hits from a particle, and most of that
/// particle's. A hit on several tracks counts for the longest.
Figure trackml_score_of(Tracks const& found, std::size_t event,
                        std::span<std::int32_t const> labels, std::span<float const> weights);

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
  explicit TruthScore(Detector const& detector, SelectionCuts const& asked = {},
                      TruthContext const& known = {});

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

  TruthContext context;
  double min_purity;
  double max_eta;
  SelectionCuts cuts;  ///< Those in effect for `chosen`.
  bool is_usual;       ///< They are the primaries', as the user gave none.
  SelectionScore chosen{"selection"};
  SelectionScore all{"all"};  ///< Every particle that left a hit.
  Mean chosen_fake_rate;      ///< Of the tracks within its pT and η.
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
  explicit ReferenceScore(SelectionCuts const& asked = {}) : cuts(asked) {}

  void add(ReferenceTracks const& known, Tracks const& found);

  std::size_t tracks = 0;
  std::size_t failed_events = 0;
  SelectionCuts cuts;  ///< Only those on pT and η count.
  Mean share;          ///< Of the reference tracks, within the cuts.
  Mean efficiency;
  Mean clone_rate;
  std::vector<double> pt_errors;
  std::vector<double> phi_errors;
  Entries entries;
};

}  // namespace sagitta
