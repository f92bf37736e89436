#pragma once

#include "algorithms/tpc/offsets.hpp"

// Runs of hits that are off together, as they are beside a sector's edge and where the charges of
// two tracks mix. A filter takes hits one by one, and follows such a run. So a leg is here fitted
// as a whole, by least squares: its offsets are a smooth curve, plus a constant for each run. Runs
// are added one by one, while the best of them lowers the χ² by `tpc.run_chi2`.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// The Legendre polynomials.
SAGITTA_INLINE Terms terms_at(float t) {
  float const t2 = square(t);
  return {1, t, 1.5F * t2 - 0.5F, t * (2.5F * t2 - 1.5F), t2 * (4.375F * t2 - 3.75F) + 0.375F};
}

SAGITTA_INLINE float dot(Terms const& a, Terms const& b) {
  float sum = 0;
  SAGITTA_UNROLL
  for (int k = 0; k < curve_terms; ++k) {
    sum += a[k] * b[k];
  }
  return sum;
}

SAGITTA_INLINE void add_multiple(Terms& to, float factor, Terms const& terms) {
  SAGITTA_UNROLL
  for (int k = 0; k < curve_terms; ++k) {
    to[k] += factor * terms[k];
  }
}

/// The covariance of a curve's coefficients, or its inverse.
struct CurveMatrix {
  Array<Terms, curve_terms> rows{};

  [[nodiscard]] SAGITTA_INLINE Terms times(Terms const& terms) const {
    Terms product{};
    SAGITTA_UNROLL
    for (int k = 0; k < curve_terms; ++k) {
      add_multiple(product, terms[k], rows[k]);
    }
    return product;
  }

  SAGITTA_INLINE void add_square(float factor, Terms const& terms) {
    SAGITTA_UNROLL
    for (int k = 0; k < curve_terms; ++k) {
      add_multiple(rows[k], factor * terms[k], terms);
    }
  }

  /// By Gauss and Jordan, in place. A positive matrix needs no pivoting.
  SAGITTA_INLINE void invert() {
    for (int k = 0; k < curve_terms; ++k) {
      float const by_pivot = 1 / rows[k][k];
      rows[k][k] = 1;
      Terms pivot_row{};
      add_multiple(pivot_row, by_pivot, rows[k]);
      for (int i = 0; i < curve_terms; ++i) {
        float const factor = rows[i][k];
        rows[i][k] = 0;
        add_multiple(rows[i], -factor, pivot_row);
      }
      rows[k] = pivot_row;
    }
  }
};

/// Fits some or all of the samples that were measured together, and marks their runs. Each member
/// of the crew takes every sum for itself, in the samples' order.
class RunSearch {
 public:
  SAGITTA_INLINE RunSearch(Crew const& crew, std::span<Sample> samples, CurvePriors const& priors,
                           TpcSettings const& cuts, float chi2_per_hit = 0)
      : crew_(crew),
        samples_(samples),
        size_(static_cast<int>(samples.size())),
        offset_weight_(1 / square(cuts.run_error)),
        chi2_per_hit_(chi2_per_hit),
        unmarked_(size_) {
    SAGITTA_UNROLL
    for (int kind = 0; kind < offset_kinds; ++kind) {
      fit_curve(kind, priors[kind]);
    }
    while (chi2_ > cuts.run_chi2) {
      Run const run = best_run();
      if (!(run.gain > cuts.run_chi2)) {
        break;
      }
      add(run);
      float const for_hits = chi2_per_hit_ * to_float(run.samples.size());
      chi2_ -= run.gain + for_hits;
      penalty_ += cuts.run_chi2 + for_hits;
    }
  }

  /// The χ², and what the runs cost.
  [[nodiscard]] SAGITTA_INLINE float cost() const { return chi2_ + penalty_; }

  /// Whether the curve and the runs explain the hits.
  [[nodiscard]] SAGITTA_INLINE bool is_good() const {
    constexpr float largest_mean = 4;
    return chi2_ < largest_mean * to_float(offset_kinds * size_);
  }

 private:
  struct Run {
    Range samples{};
    float gain = 0;  ///< In χ², less what its hits cost.
  };

  /// Over the samples of a run, for one kind of offset.
  struct Sums {
    Terms terms{};  ///< Each is weighted, as is the next.
    float residual = 0;
    float weight = 0;

    SAGITTA_INLINE void add(Sample const& sample, int kind) {
      add_multiple(terms, sample.weight[kind], terms_at(sample.t));
      residual += sample.weight[kind] * sample.residual[kind];
      weight += sample.weight[kind];
    }
  };

  SAGITTA_INLINE void fit_curve(int kind, Terms const& priors) {
    CurveMatrix& matrix = covariance_[kind];
    Terms moments{};
    for (Sample const& sample : samples_) {
      Terms const terms = terms_at(sample.t);
      matrix.add_square(sample.weight[kind], terms);
      add_multiple(moments, sample.weight[kind] * sample.residual[kind], terms);
    }
    for (int k = 0; k < curve_terms; ++k) {
      matrix.rows[k][k] += 1 / priors[k];
    }
    matrix.invert();
    Terms const curve = matrix.times(moments);
    for (int k = 0; k < curve_terms; ++k) {
      chi2_ += square(curve[k]) / priors[k];
    }
    crew_.change({0, size_},
                 [&](int i) { samples_[i].residual[kind] -= dot(curve, terms_at(samples_[i].t)); });
    for (Sample const& sample : samples_) {
      chi2_ += sample.weight[kind] * square(sample.residual[kind]);
    }
  }

  /// One over the variance of a run's offset: its hits' weight, less what the curve can take up.
  [[nodiscard]] SAGITTA_INLINE float weight_of(Sums const& sums, int kind) const {
    return offset_weight_ +
           max(sums.weight - dot(sums.terms, covariance_[kind].times(sums.terms)), 0.F);
  }

  /// The best run that starts at a sample, and goes on forwards if `step` is 1, or backwards. At
  /// least half of all hits stay outside of runs.
  [[nodiscard]] SAGITTA_INLINE Run best_from(int first, int step) const {
    // The search ends at twice the best length so far, and this many samples more.
    constexpr int patience = 8;
    Array<Sums, offset_kinds> sums{};
    Run best;
    int const longest = min(unmarked_ - (size_ + 1) / 2, step > 0 ? size_ - first : first + 1);
    for (int i = first, length = 1; length <= min(longest, 2 * best.samples.size() + patience) &&
                                    samples_[i].run_variance == 0;
         i += step, ++length) {
      float gain = -chi2_per_hit_ * to_float(length);
      SAGITTA_UNROLL
      for (int kind = 0; kind < offset_kinds; ++kind) {
        sums[kind].add(samples_[i], kind);
        gain += square(sums[kind].residual) / weight_of(sums[kind], kind);
      }
      if (gain > best.gain) {
        best = {{min(first, i), max(first, i) + 1}, gain};
      }
    }
    return best;
  }

  /// The sample outside of runs that is furthest off, together with its two neighbours.
  [[nodiscard]] SAGITTA_INLINE int worst_sample() const {
    return crew_.first_largest({1, max(size_ - 1, 1)}, 0, [&](int i) {
      Sample const& own = samples_[i];
      float chi2 = 0;
      SAGITTA_UNROLL
      for (int kind = 0; kind < offset_kinds; ++kind) {
        float const around = samples_[i - 1].residual[kind] + samples_[i + 1].residual[kind];
        chi2 += own.weight[kind] * square(own.residual[kind] + 0.7F * around);
      }
      return own.run_variance == 0 ? chi2 : 0;
    });
  }

  /// A run in the middle shows in the residuals, and its two ends are sought in turn. One at an
  /// end of the leg draws the curve to itself, so those are always tried.
  [[nodiscard]] SAGITTA_INLINE Run best_run() const {
    constexpr int turns = 3;
    constexpr int scans = turns + 2;
    Run best;
    int from = worst_sample();
    for (int scan = 0; scan < scans; ++scan) {
      int const step = scan % 2 == 0 ? 1 : -1;
      Run const run = best_from(scan < turns ? from : step > 0 ? 0 : size_ - 1, step);
      if (run.gain > 0) {
        from = step > 0 ? run.samples.end - 1 : run.samples.begin;
      }
      best = run.gain > best.gain ? run : best;
    }
    return best;
  }

  /// Makes the run's offsets parameters of the fit.
  SAGITTA_INLINE void add(Run const& run) {
    auto const own = samples_.subspan(run.samples.begin, run.samples.size());
    float offset2 = 0;
    SAGITTA_UNROLL
    for (int kind = 0; kind < offset_kinds; ++kind) {
      Sums sums;
      for (Sample const& sample : own) {
        sums.add(sample, kind);
      }
      float const variance = 1 / weight_of(sums, kind);
      float const offset = sums.residual * variance;
      Terms const drawn = covariance_[kind].times(sums.terms);
      covariance_[kind].add_square(variance, drawn);
      crew_.change({0, size_}, [&](int i) {
        float const moved =
            samples_[i].residual[kind] + offset * dot(drawn, terms_at(samples_[i].t));
        samples_[i].residual[kind] =
            i >= run.samples.begin && i < run.samples.end ? moved - offset : moved;
      });
      offset2 += square(offset);
    }
    // With this variance for each hit, their mean is off by one standard deviation.
    crew_.change(run.samples, [&](int i) {
      samples_[i].run_variance = max(to_float(run.samples.size()) * offset2, run_unit);
    });
    unmarked_ -= run.samples.size();
  }

  Crew crew_;
  std::span<Sample> samples_;
  int size_;
  float offset_weight_;  ///< What is known of a run's offset before its hits are seen.
  float chi2_per_hit_;   ///< What a run costs for each of its hits.
  int unmarked_;
  Array<CurveMatrix, offset_kinds> covariance_{};
  float chi2_ = 0;
  float penalty_ = 0;
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
