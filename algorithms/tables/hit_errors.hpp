#pragma once

#include "algorithms/tables/batch_events.hpp"
#include "algorithms/tables/resident.hpp"
#include "core/support/text.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// The errors of a batch's silicon hits or tracklets: their columns', or else their layers'.
struct ErrorColumns {
  ConstView<float> sigma_u;
  ConstView<float> sigma_v;
  View<int> too_coarse;  ///< Counts such hits by event.

  [[nodiscard]] SAGITTA_INLINE float u(int i, Sensor const& layer) const {
    return is_given(sigma_u) ? sigma_u[i] : layer.sigma_u;
  }
  [[nodiscard]] SAGITTA_INLINE float v(int i, Sensor const& layer) const {
    return is_given(sigma_v) ? sigma_v[i] : layer.sigma_v;
  }
  [[nodiscard]] SAGITTA_INLINE bool are_given() const {
    return is_given(sigma_u) || is_given(sigma_v);
  }

  /// Whether a column is absent, or has an error that a sensor can have: from 10 nm to 1 m.
  SAGITTA_INLINE static bool is_error(ConstView<float> const& column, int i) {
    return !is_given(column) || (column[i] > 1e-6F && column[i] < 100);
  }

  /// Whether the errors of hit i are possible. Call it once for a hit.
  [[nodiscard]] SAGITTA_INLINE bool check(int i, Sensor const& layer,
                                          EventsView const& events) const {
    if (!are_given()) {
      return true;
    }
    if (is_finite(u(i, layer) + v(i, layer)) && layer.is_too_coarse(u(i, layer), v(i, layer))) {
      Kokkos::atomic_fetch_add(&too_coarse[events.event_of(i)], 1);
      return false;
    }
    return is_error(sigma_u, i) && is_error(sigma_v, i);
  }
};

/// Owns what ErrorColumns point to.
class ErrorCheck {
 public:
  ErrorCheck(Stream& stream, Staged<SpacePoints> const& input)
      : offsets_(input.host.offsets), columns_{input.resident.sigma_u, input.resident.sigma_v, {}} {
    if (columns_.are_given()) {
      counts_ = stream.filled<int>(offsets_.size() - 1, 0);
      columns_.too_coarse = counts_.from(0);
    }
  }

  [[nodiscard]] ErrorColumns const& columns() const { return columns_; }

  /// Throws InputError if so many hits of an event were too coarse that the unit must be wrong.
  void finish(Stream& stream, char const* name, std::size_t first_event) const {
    constexpr std::uint64_t fewest = 3;
    constexpr std::uint64_t one_in = 4;
    std::vector<int> counts(counts_.size());
    if (!counts.empty()) {
      stream.download(counts.data(), counts_.data(), counts.size());
    }
    for (std::size_t event = 0; event < counts.size(); ++event) {
      std::uint64_t const hits = offsets_[event + 1] - offsets_[event];
      if (std::cmp_greater_equal(counts[event], std::max(fewest, hits / one_in))) {
        throw InputError(text(counts[event], " of the ", hits, " ", name, " of event ",
                              first_event + event,
                              " have a sigma_u or sigma_v that is too large for their layer; are "
                              "the errors in micrometres (µm), not in cm?"));
      }
    }
  }

 private:
  std::span<std::uint64_t const> offsets_;
  ErrorColumns columns_;
  Buffer<int> counts_;
};

}  // namespace sagitta::SAGITTA_BACKEND
