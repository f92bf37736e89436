#pragma once

#include <vector>

#include "algorithms/fit/track_table.hpp"
#include "algorithms/primitives/append.hpp"
#include "algorithms/silicon/cones.hpp"
#include "algorithms/silicon/setup.hpp"
#include "sagitta/core/refit.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

struct alignas(8) Doublet {
  int outer;
  int inner;
};

/// A doublet that connects to one further out. The cells of a level end paths of equal length.
struct alignas(16) Cell {
  Cell const* parent;  ///< Null on the first level.
  int hit;             ///< The innermost so far.
  Doublet before;
  /// ln of how much likelier a track is to give the path than chance is, were its χ² zero.
  float log_odds;
  float chi2;  ///< Of its hits against where they were expected.
  bool goes_on;
};

/// A path's χ² counts as that of a Student distribution with these degrees of freedom, whose tails
/// leave room for heavier particles.
inline constexpr float tail_freedom = 10;

/// Level 0 ends the paths of three hits, level 1 those of four, and so on.
using CellGraph = std::vector<Appended<Cell>>;

struct Candidate {
  enum class State : std::uint8_t { dropped, open, accepted };

  float score;  ///< Log odds, with the χ² and the layers that were missed.
  int* hits;    ///< One for each layer from the inside out, then those of overlapping modules.
  int layers;
  int count;
  int shared;
  std::uint32_t tie;  ///< Tells it from another with the same hits.
  std::uint64_t rank;
  State state;
};

/// Picks candidates for `compact`.
struct HasState {
  ConstView<Candidate> candidates;
  ConstView<int> among;  ///< Absent for all.
  Candidate::State state;

  SAGITTA_INLINE bool operator()(int i) const {
    return candidates[is_given(among) ? among[i] : i].state == state;
  }
};

/// Adds a number to a hash.
SAGITTA_INLINE std::uint64_t mixed(std::uint64_t hash, int number) {
  /// 2⁶⁴ over the golden ratio, the multiplier of Fibonacci hashing.
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
  return (hash + static_cast<std::uint64_t>(number) + 1) * golden_ratio;
}

struct Candidates {
  Buffer<Candidate> heads;
  std::vector<Buffer<int>> hits;
};

/// The free doublets on the pairs of a pass that point at its region of origin, for a range of
/// outer hits. This and the next throw OverLimit rather than make a list of more than `most_bytes`.
Appended<Doublet> find_doublets(Stream& stream, Hits const& hits, Range outer, Pass const& pass,
                                std::size_t most_bytes);

/// Those that may have a hit further in.
Appended<Doublet> sift_doublets(Stream& stream, Appended<Doublet> const& doublets, Hits const& hits,
                                Cones const& cones, Pass const& pass);

/// Grows the doublets inwards, level by level, or for seeds by one hit. A cell on an inner pair is
/// made only when one further out connects to it, which spares the nine in ten that never would.
CellGraph connect_cells(Stream& stream, Appended<Doublet> doublets, Hits const& hits,
                        Cones const& cones, Pass const& pass, std::size_t most_bytes);

/// Walks each path that is long enough and goes no further, and scores it by a quick fit.
Candidates fit_paths(Stream& stream, CellGraph const& graph, Hits const& hits, Pass const& pass);

/// Follows the likely ones among cells of three hits through the whole detector.
Candidates extend_seeds(Stream& stream, Appended<Cell> cells, FreeHits const& free,
                        Hits const& hits, Pass const& pass, Setup const& setup);

/// Keeps the best candidates that do not live on better ones' hits, and marks their hits taken.
Candidates select_tracks(Stream& stream, Candidates candidates, Hits& hits, Model const& model);

/// All of the above, for each pass.
std::vector<Candidates> find_tracks(Stream& stream, Hits& hits, Setup const& setup);

/// A track's hits, in the order of flight.
struct HitPath {
  int const* hits;
  int count;
};

/// The tracks of a batch with their hits.
struct Paths {
  Buffer<FittedTrack> tracks;
  Buffer<HitPath> paths;
  Buffer<int> hits{};  ///< What `paths` point to, unless candidates own that.
};

/// The accepted candidates of all passes, which must outlive the result. They are not fitted yet.
Paths collect_paths(Stream& stream, std::vector<Candidates> const& found, Hits const& hits);

/// Stored tracks, with those of their hits that are valid.
Paths collect_paths(Stream& stream, StoredTracks const& stored, Hits const& hits,
                    std::span<std::uint64_t const> event_offsets);

/// The one final fit: a Kalman filter through all of a track's hits, the material and the field
/// itself, and on to the beam line.
void fit_tracks(Stream& stream, Paths& paths, Hits const& hits, Refit const& options,
                Model const& model);

/// Fits `tracks` anew as electrons, which radiate. `at_last_hits` are the same, fitted outwards.
void fit_electrons(Stream& stream, Paths const& paths, Buffer<FittedTrack> const& at_last_hits,
                   Buffer<FittedTrack>& tracks, Hits const& hits, Model const& model);

/// What the final fit expects at each hit before it takes it, from a track's first row on. Where
/// it has lost the track, that is not finite.
Buffer<FramedState> predict_at_hits(Stream& stream, Paths const& paths, Hits const& hits,
                                    bool outwards, Buffer<std::uint64_t> const& first_rows,
                                    std::size_t rows, Model const& model);

/// Gives a table, which has the tracks in their `order`, the residuals of their hits.
void write_residuals(Stream& stream, Paths const& paths, Hits const& hits,
                     Buffer<Keyed> const& order, TrackTable& table, Model const& model);

/// Removes the fitted tracks that only go on from another after a hard scatter.
void drop_continuations(Stream& stream, Paths& paths, Hits const& hits, Setup const& setup);

/// Sorts tracks into columns, and leaves their `order`.
TrackTable write_tracks(Stream& stream, Paths const& paths, Hits& hits, Model const& model,
                        Buffer<Keyed>& order);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
