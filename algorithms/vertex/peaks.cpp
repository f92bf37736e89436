// Every local maximum of the tracks' density starts as a peak. Peaks then share out the tracks
// between them and move to their means (expectation and maximisation), and two neighbours become
// one unless the tracks are much likelier with both. So no window is set: the errors decide.
#include "algorithms/vertex/peaks.hpp"

#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {
namespace {

/// The density at a track is that of so many others on either side.
constexpr int near_tracks = 4;
/// A maximum is the highest within so many of its track's errors.
constexpr float peak_sigmas = 2;
/// The share of the tracks that belong to no collision that can be seen, such as those of decays.
constexpr float stray_share = 0.03F;
/// Each round merges at least a third of the pairs that should be.
constexpr int merging_rounds = 6;

struct MeasureDensity {
  static constexpr char const* label = "sagitta::pixel::vertex_density";
  Points points;
  View<float> density;

  SAGITTA_INLINE void operator()(Range todo) const {
    int const last = size_of(points.at) - 1;
    for (int first = todo.begin; first < todo.end; first += lanes) {
      auto const beside = [&](int step) {
        return points.in_lanes([&](int l) { return min(max(first + l + step, 0), last); });
      };
      auto const own = beside(0);
      Real sum = 0.F;
      for (int step = -near_tracks; step <= near_tracks; ++step) {
        auto const other = beside(step);
        Int const number = Lanes<Real>::index() + (first + step);
        sum += select(other.event == own.event && number > -1 && number < last + 1,
                      other.density(own.z), Real(0.F));
      }
      // A track that is alone makes no peak.
      constexpr float least_company = 1.05F;
      store(density, first, min(lanes, todo.end - first),
            select(own.weight > Real(0.F) && sum > least_company * own.height, sum, Real(0.F)));
    }
  }
};

struct MarkMaxima {
  static constexpr char const* label = "sagitta::vertex::mark_maxima";
  Points points;
  ConstView<float> density;
  View<int> is_maximum;

  SAGITTA_INLINE void operator()(int i) const {
    Point const own = points.at[i];
    Range const all = points.of(own.event);
    auto const is_near = [&](int j) {
      return square(points.at[j].z - own.z) * own.weight < square(peak_sigmas);
    };
    bool holds = density[i] > 0;
    for (int j = i - 1; holds && j >= all.begin && is_near(j); --j) {
      holds = density[j] < density[i];
    }
    for (int j = i + 1; holds && j < all.end && is_near(j); ++j) {
      holds = density[j] <= density[i];
    }
    is_maximum[i] = holds ? 1 : 0;
  }
};

struct StartPeaks {
  static constexpr char const* label = "sagitta::vertex::start_peaks";
  Points points;
  ConstView<int> numbers;
  View<Peak> peaks;

  SAGITTA_INLINE void operator()(int i) const {
    if (numbers[i + 1] > numbers[i]) {
      Point const& own = points.at[i];
      peaks[numbers[i]] = {own.z, 2, 2 * own.weight, own.event, true};
    }
  }
};

struct Mixture {
  Points points;
  ConstView<Peak> peaks;
  float length;  ///< Over which stray tracks spread, in cm.

  /// The next peak of the same event that is not gone, downwards or upwards; −1 for none.
  [[nodiscard]] SAGITTA_INLINE int neighbour(int k, int step) const {
    int const stop = step > 0 ? size_of(peaks) : -1;
    for (int j = k + step; j != stop && peaks[j].event == peaks[k].event; j += step) {
      if (peaks[j].tracks > 0) {
        return j;
      }
    }
    return -1;
  }
  /// That peak, or one without tracks that is far away.
  [[nodiscard]] SAGITTA_INLINE Peak beside(int k, int step) const {
    constexpr float far = 1e6F;
    int const j = neighbour(k, step);
    return j >= 0 ? peaks[j] : Peak{to_float(step) * far, 0, 0, peaks[k].event, false};
  }
  [[nodiscard]] SAGITTA_INLINE int peaks_in(int event) const {
    Range const all{0, size_of(peaks)};
    return partition_point(all, [&](int k) { return peaks[k].event <= event; }) -
           partition_point(all, [&](int k) { return peaks[k].event < event; });
  }
  /// Tracks per cm.
  [[nodiscard]] SAGITTA_INLINE float strays(int event) const {
    return stray_share * to_float(points.of(event).size()) / length;
  }
};

/// A track is shared between the peaks on either side of it.
struct MovePeaks {
  static constexpr char const* label = "sagitta::vertex::move_peaks";
  Mixture now;
  View<Peak> next;

  SAGITTA_INLINE void operator()(Crew const& crew, int k) const {
    Peak const own = now.peaks[k];
    next[k] = own;
    if (!(own.tracks > 0)) {
      return;
    }
    Peak const below = now.beside(k, -1);
    Peak const above = now.beside(k, 1);
    if (!own.has_moved && !below.has_moved && !above.has_moved) {
      return;
    }
    float const strays = now.strays(own.event);
    Range const near = now.points.between(own.event, below.z, above.z);
    auto const terms_of = [&](auto const& point_in) {
      auto const point = now.points.in_lanes(point_in);
      Mask const is_below = point.z < Real(own.z);
      Real const nearness = point.nearness(own.z);
      Real const claim = own.tracks * point.height * square(nearness);
      Real const rival = select(is_below, Real(below.tracks), Real(above.tracks)) *
                         point.density(select(is_below, Real(below.z), Real(above.z)));
      Real const share = claim / (claim + rival + strays);
      Real const pull = share * nearness * point.weight;
      return Array<Real, 3>{share, pull, pull * (point.z - own.z)};
    };
    float tracks = 0;
    float weight = 0;
    float moment = 0;
    crew.in_order(near, terms_of, [&](Array<float, 3> const& terms) {
      tracks += terms[0];
      weight += terms[1];
      moment += terms[2];
    });
    constexpr float fewest_tracks = 1.1F;
    float const step = tracks > fewest_tracks ? moment / weight : 0;
    next[k] = {own.z + step, tracks > fewest_tracks ? tracks : 0, weight, own.event,
               square(step) * weight > 0.1F || abs(tracks - own.tracks) > 0.2F * own.tracks};
  }
};

/// Two peaks as one. The further the weaker is off, the less it pulls.
SAGITTA_INLINE Peak merged(Peak const& a, Peak const& b) {
  Peak const& strong = a.weight < b.weight ? b : a;
  Peak const& weak = a.weight < b.weight ? a : b;
  float const apart = weak.z - strong.z;
  float const weight = weak.weight / (1 + square(apart) * weak.weight / (6 * weak.tracks));
  return {strong.z + apart * weight / (strong.weight + weight), a.tracks + b.tracks,
          strong.weight + weight, a.event, true};
}

/// ln of how much likelier the tracks are with each peak and the next than with one for both.
struct WeighPairs {
  static constexpr char const* label = "sagitta::vertex::weigh_pairs";
  Mixture now;
  float least_separation;
  View<float> gains;

  SAGITTA_INLINE void operator()(Crew const& crew, int k) const {
    Peak const& low = now.peaks[k];
    int const upper = low.tracks > 0 ? now.neighbour(k, 1) : -1;
    gains[k] = no_match;
    if (upper < 0) {
      return;
    }
    Peak const& high = now.peaks[upper];
    float const apart = high.z - low.z;
    if (!(apart > least_separation)) {
      gains[k] = -no_match;
      return;
    }
    // Beyond this χ² of a usual track, not even the tails of a large peak explain a small one.
    constexpr float plainly_apart = 1000;
    if (square(apart) * min(low.weight / low.tracks, high.weight / high.tracks) > plainly_apart) {
      return;
    }
    Peak const both = merged(low, high);
    float const strays = now.strays(low.event);
    Range const near = now.points.between(low.event, 0.5F * (low.z + now.beside(k, -1).z),
                                          0.5F * (high.z + now.beside(upper, 1).z));
    auto const ratio_of = [&](auto const& point_in) {
      auto const point = now.points.in_lanes(point_in);
      return Array<Real, 1>{
          (low.tracks * point.density(low.z) + high.tracks * point.density(high.z) + strays) /
          (both.tracks * point.density(both.z) + strays)};
    };
    float gain = 0;
    float odds = 1;
    crew.in_order(near, ratio_of, [&](Array<float, 1> const& ratio) {
      odds *= ratio[0];
      if (odds > 1e12F || odds < 1e-12F) {
        gain += log(odds);
        odds = 1;
      }
    });
    // The more collisions an event has, the likelier it is that two are this close.
    gains[k] = gain + log(odds * to_float(now.peaks_in(low.event) - 1));
  }
};

struct MergePairs {
  static constexpr char const* label = "sagitta::vertex::merge_pairs";
  Mixture now;
  ConstView<float> gains;
  float least_gain;
  View<Peak> next;

  /// Whether a peak takes in the next. Of two pairs with a peak in common, the weaker goes first.
  [[nodiscard]] SAGITTA_INLINE bool merges(int k) const {
    if (k < 0 || !(gains[k] < least_gain)) {
      return false;
    }
    int const below = now.neighbour(k, -1);
    return (below < 0 || gains[k] < gains[below]) && gains[k] <= gains[now.neighbour(k, 1)];
  }

  SAGITTA_INLINE void operator()(int k) const {
    next[k] = merges(k) ? merged(now.peaks[k], now.beside(k, 1)) : now.peaks[k];
    if (now.peaks[k].tracks > 0 && merges(now.neighbour(k, -1))) {
      next[k].tracks = 0;
    }
  }
};

struct HasTracks {
  ConstView<Peak> peaks;
  SAGITTA_INLINE bool operator()(int k) const { return peaks[k].tracks > 0; }
};

struct IsUnsettled {
  ConstView<Peak> peaks;
  SAGITTA_INLINE bool operator()(int k) const {
    return peaks[k].has_moved || !(peaks[k].tracks > 0);
  }
};

}  // namespace

Buffer<Peak> find_peaks(Stream& stream, Points const& points, Model const& model) {
  int const count = size_of(points.at);
  auto const density = stream.buffer<float>(count);
  auto numbers = stream.buffer<int>(count + 1);
  launch(stream, count, MeasureDensity{points, density});
  launch(stream, count, MarkMaxima{points, density, numbers});
  auto peaks = stream.buffer<Peak>(counts_to_offsets(stream, numbers));
  launch(stream, count, StartPeaks{points, numbers, peaks});

  auto next = stream.buffer<Peak>(peaks.size());
  auto const gains = stream.buffer<float>(peaks.size());
  constexpr float shortest = 1;  // cm. Even a thin target has decays around it.
  float const length = max(sqrt(2 * pi) * model.beam.sigma_z, shortest);
  auto const move = [&] {
    launch(stream, peaks.count(), MovePeaks{{points, peaks, length}, next});
    std::swap(peaks, next);
  };
  move();
  for (int round = 0; round < merging_rounds; ++round) {
    move();
    Mixture const now{points, peaks, length};
    launch(stream, peaks.count(), WeighPairs{now, model.cuts.vertex_separation, gains});
    launch(stream, peaks.count(), MergePairs{now, gains, model.cuts.vertex_split, next});
    std::swap(peaks, next);
    // Further rounds would change nothing, so an event's result does not depend on its batch.
    if (compact(stream, peaks.count(), IsUnsettled{peaks}).count == 0) {
      break;
    }
    peaks = gather(stream, peaks, compact(stream, peaks.count(), HasTracks{peaks}));
    next = stream.buffer<Peak>(peaks.size());
  }
  return peaks;
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
