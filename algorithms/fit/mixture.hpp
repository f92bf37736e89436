#pragma once

#include "core/track/helix.hpp"
#include "policies/backend.hpp"

// A track's state as a sum of Gaussians, with a track in each lane: R. Frühwirth, Comput. Phys.
// Commun. 100 (1997) 1. All components are on one plane.
namespace sagitta::SAGITTA_BACKEND {

struct Component {
  Real weight;
  Real chi2;
  TrackState<Real> state;

  /// Becomes another in some lanes.
  SAGITTA_INLINE void take(Mask where, Component const& other) {
    weight = select(where, other.weight, weight);
    chi2 = select(where, other.chi2, chi2);
    state.x = select(where, other.state.x, state.x);
    for (int k = 0; k < parameters; ++k) {
      state.p[k] = select(where, other.state.p[k], state.p[k]);
    }
    for (int k = 0; k < covariances; ++k) {
      state.c[k] = select(where, other.state.c[k], state.c[k]);
    }
  }

  /// Takes in another, and keeps the mean and the covariance of both.
  SAGITTA_INLINE void absorb(Component const& other) {
    weight += other.weight;
    Real const share = other.weight / max(weight, Real(1e-30F));
    chi2 += share * (other.chi2 - chi2);
    Array<Real, parameters> apart;
    for (int i = 0; i < parameters; ++i) {
      apart[i] = other.state.p[i] - state.p[i];
      state.p[i] += share * apart[i];
      for (int j = 0; j <= i; ++j) {
        state.cov(i, j) = (1.F - share) * (state.cov(i, j) + share * apart[i] * apart[j]) +
                          share * other.state.cov(i, j);
      }
    }
  }

  /// What is lost if it is merged with another: their weights, times the symmetric divergence of
  /// Kullback and Leibler in q/pT.
  [[nodiscard]] SAGITTA_INLINE Real distance_to(Component const& other) const {
    Real const own = state.var(par_qpt);
    Real const its = other.state.var(par_qpt);
    Real const ratio =
        (square(own - its) + square(state.p[par_qpt] - other.state.p[par_qpt]) * (own + its));
    return weight * other.weight * ratio / ((weight + other.weight + 1e-20F) * own * its + 1e-37F);
  }
};

class Mixture {
 public:
  static constexpr int capacity = 8;

  [[nodiscard]] SAGITTA_INLINE int size() const { return size_; }
  SAGITTA_INLINE Component& operator[](int i) { return parts_[i]; }
  SAGITTA_INLINE Component const& operator[](int i) const { return parts_[i]; }

  /// If there is no room for it, the two components that are most alike become one.
  SAGITTA_FUNCTION void add(Component const& part) {
    parts_[size_] = part;
    if (size_ < capacity) {
      ++size_;
      return;
    }
    Real least = 1e37F;
    Real first = 0.F;
    Real second = 1.F;
    for (int j = 1; j <= capacity; ++j) {
      for (int i = 0; i < j; ++i) {
        Real const distance = parts_[i].distance_to(parts_[j]);
        first = select(distance < least, Real(to_float(i)), first);
        second = select(distance < least, Real(to_float(j)), second);
        least = min(distance, least);
      }
    }
    auto const is = [](Real chosen, int i) { return abs(chosen - to_float(i)) < Real(0.5F); };
    Component both = parts_[0];
    Component other = part;
    for (int i = 1; i < capacity; ++i) {
      both.take(is(first, i), parts_[i]);
      other.take(is(second, i), parts_[i]);
    }
    both.absorb(other);
    for (int i = 0; i < capacity; ++i) {
      parts_[i].take(is(first, i), both);
      parts_[i].take(is(second, i), part);
    }
  }

  /// One Gaussian with the mixture's median in q/pT, and the half width of its central 68% there.
  /// A mean and a variance would be those of the long tail.
  [[nodiscard]] SAGITTA_FUNCTION Component summary() const {
    Component all = parts_[0];
    for (int i = 1; i < size_; ++i) {
      all.absorb(parts_[i]);
    }
    auto& t = all.state;
    Real const shift = quantile(0.5F, all) - t.p[par_qpt];
    Real const variance = square(0.5F * (quantile(0.84F, all) - quantile(0.16F, all)));
    Array<Real, parameters> slope;
    for (int i = 0; i < parameters; ++i) {
      slope[i] = t.cov(i, par_qpt) / t.var(par_qpt);
    }
    Real const change = max(variance, 1e-3F * t.var(par_qpt)) - t.var(par_qpt);
    for (int i = 0; i < parameters; ++i) {
      t.p[i] += slope[i] * shift;
      for (int j = 0; j <= i; ++j) {
        t.cov(i, j) += slope[i] * slope[j] * change;
      }
    }
    return all;
  }

 private:
  /// The q/pT below which a share lies, by bisection. `all` has the mean and the variance, which
  /// bound it. The logistic function of 1.702 x is within 0.01 of the normal distribution's.
  [[nodiscard]] SAGITTA_FUNCTION Real quantile(float share, Component const& all) const {
    constexpr int halvings = 14;
    Real place = all.state.p[par_qpt];
    Real step = 1.25F * sqrt(all.state.var(par_qpt));
    for (int round = 0; round < halvings; ++round, step *= 0.5F) {
      Real below = 0.F;
      for (int i = 0; i < size_; ++i) {
        auto const& t = parts_[i].state;
        below += parts_[i].weight /
                 (1.F + exp_of(1.702F * (t.p[par_qpt] - place) / sqrt(t.var(par_qpt))));
      }
      place += select(below < share * all.weight, step, -step);
    }
    return place;
  }

  Array<Component, capacity + 1> parts_;
  int size_ = 0;
};

}  // namespace sagitta::SAGITTA_BACKEND
