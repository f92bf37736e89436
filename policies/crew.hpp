#pragma once

#include <climits>

#include "core/simd/math.hpp"
#include "policies/view.hpp"

namespace sagitta::SAGITTA_BACKEND {

using Team = Kokkos::TeamPolicy<Space>::member_type;

/// Whether a search is always brief. One that may be long is worth more code.
enum class Length : std::uint8_t { brief, any };

/// The threads that share one item: on a GPU the vector lanes of a team's thread, and on a CPU one
/// thread, whose pack does their work. All members run the kernel with the same values, and part
/// only for the loops below. So all of them may store a value, but only one may change it: in
/// `once`, or in its own step of a loop.
///
/// Members pool only integers, and take floats `in_order`, so that no result depends on their
/// number. They do so through Kokkos, except on CUDA, whose own instructions take a fifth of the
/// time.
class Crew {
 public:
  /// A thread that works alone.
  Crew() = default;

  /// `size` is the team's vector length.
  SAGITTA_INLINE Crew(Team const& team, int size) : team_(&team), size_(size) {
#ifdef __CUDA_ARCH__
    member_ = static_cast<int>(threadIdx.x);
    mask_ = ~0U >> (32 - size) << (threadIdx.y * size % 32);
#else
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, size), [&](int own) { member_ = own; });
#endif
  }

  [[nodiscard]] SAGITTA_INLINE int size() const { return on_device ? size_ : 1; }
  [[nodiscard]] SAGITTA_INLINE int member() const { return on_device ? member_ : 0; }

  /// Whether a step is this member's, in a loop that all must go through.
  [[nodiscard]] SAGITTA_INLINE bool has_turn(int step) const {
    return (step & (size() - 1)) == member();
  }

  /// Waits for all members, and shows them what the others have stored.
  SAGITTA_INLINE void meet() const {
    if (size() > 1) {
#ifdef __CUDA_ARCH__
      __syncwarp(mask_);
#else
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(*team_, 0), [](int /*step*/) {});
#endif
    }
  }

  /// Calls `visit(step)` for this member's share of the steps.
  template <class Visit>
  SAGITTA_INLINE void share(Range steps, Visit const& visit) const {
    for (int step = steps.begin + member(); step < steps.end; step += size()) {
      visit(step);
    }
  }

  /// The same for steps that change what other members read before or after.
  template <class Visit>
  SAGITTA_INLINE void change(Range steps, Visit const& visit) const {
    meet();
    share(steps, visit);
    meet();
  }

  /// Lets one member do something.
  template <class Action>
  SAGITTA_INLINE void once(Action const& action) const {
    change({0, 1}, [&](int /*step*/) { action(); });
  }

  /// Lets one member get a value for all.
  template <class Source>
  [[nodiscard]] SAGITTA_INLINE auto fetch_once(Source const& source) const {
    using Value = decltype(source());
    return of_member(0, member() == 0 ? source() : Value{0});
  }

  /// Members and lanes share the work of `terms_of(step_in)`, which gives an `Array` of packs for
  /// the steps `step_in(lane)`. All members then `take` the floats of every step, in the order of
  /// the steps, as one thread would.
  template <class TermsOf, class Take>
  SAGITTA_INLINE void in_order(Range steps, TermsOf const& terms_of, Take const& take) const {
    for (int first = steps.begin; first < steps.end; first += size() * lanes) {
      int const count = min(size() * lanes, steps.end - first);
      auto const own = terms_of([&](int l) { return first + min(member() + l, count - 1); });
      for (int turn = 0; turn < count; ++turn) {
        take(of_turn(turn, own));
      }
    }
  }

  /// Calls `visit(first)` for this member's share of the groups that cover a range.
  template <Length Expected = Length::brief, class Visit>
  SAGITTA_INLINE void probe(Range range, Visit const& visit) const {
    int const stride = size() * group_size;
    int first = group_start(range.begin) + member() * group_size;
    if constexpr (on_device && Expected == Length::any) {
      constexpr int together = 4;  // Their loads overlap.
      SAGITTA_KEEP_LOOP
      for (; first + (together - 1) * stride < range.end; first += together * stride) {
        SAGITTA_UNROLL
        for (int k = 0; k < together; ++k) {
          visit(first + k * stride);
        }
      }
    }
    SAGITTA_KEEP_LOOP
    for (; first < range.end; first += stride) {
      visit(first);
    }
  }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  [[nodiscard]] SAGITTA_INLINE int sum(int own) const {
    return size() > 1 ? __reduce_add_sync(mask_, own) : own;
  }
  [[nodiscard]] SAGITTA_INLINE int least(int own) const {
    return size() > 1 ? __reduce_min_sync(mask_, own) : own;
  }
#else
  [[nodiscard]] SAGITTA_INLINE int sum(int own) const {
    return pooled<Kokkos::Sum<int, Memory> >(own);
  }
  [[nodiscard]] SAGITTA_INLINE int least(int own) const {
    return pooled<Kokkos::Min<int, Memory> >(own);
  }
#endif
  [[nodiscard]] SAGITTA_INLINE int most(int own) const { return ~least(~own); }
  /// Each member's bits, of which no two have the same.
  [[nodiscard]] SAGITTA_INLINE unsigned united(unsigned own) const {
    return static_cast<unsigned>(sum(static_cast<int>(own)));
  }

  /// The sum over the members before this one, of numbers that are not negative.
  [[nodiscard]] SAGITTA_INLINE int sum_before(int own) const {
    int before = 0;
#ifdef __CUDA_ARCH__
    for (int step = 1; step < size(); step *= 2) {
      int const more = __shfl_up_sync(mask_, before + own, step, size_);
      before += member_ >= step ? more : 0;
    }
#else
    // A scan of Kokkos asks one lane for another's value. So the members vote on each binary digit.
    for (int digit = 1, largest = size() > 1 ? most(own) : 0; digit <= largest; digit *= 2) {
      std::uint64_t const bit = std::uint64_t{1} << static_cast<unsigned>(member());
      auto const votes = pooled<Kokkos::Sum<std::uint64_t, Memory> >((own & digit) != 0 ? bit : 0);
      before += digit * __builtin_popcountll(votes & (bit - 1));
    }
#endif
    return before;
  }

  /// The first step with the largest `value_of(step)`, or `none` if no value is above 0.
  template <class ValueOf>
  [[nodiscard]] SAGITTA_INLINE int first_largest(Range steps, int none,
                                                 ValueOf const& value_of) const {
    float largest = 0;
    int best = none;
    share(steps, [&](int step) {
      if (float const value = value_of(step); value > largest) {
        largest = value;
        best = step;
      }
    });
    // Positive floats have the order of their bits.
    return least(bits_of(largest) == most(bits_of(largest)) ? best : INT_MAX);
  }

 private:
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T of_member(int owner, T own) const {
#ifdef __CUDA_ARCH__
    return size() > 1 ? __shfl_sync(mask_, own, owner, size_) : own;
#else
    return pooled<Kokkos::Sum<T, Memory> >(member() == owner ? own : T{0});
#endif
  }
  template <int Count>
  [[nodiscard]] SAGITTA_INLINE Array<float, Count> of_turn(int turn,
                                                           Array<Real, Count> const& own) const {
    Array<float, Count> terms;
    SAGITTA_UNROLL
    for (int i = 0; i < Count; ++i) {
      terms[i] = lane(own[i], turn);
    }
    if (size() > 1) {
      SAGITTA_UNROLL
      for (int i = 0; i < Count; ++i) {
        terms[i] = from_bits(of_member(turn, bits_of(terms[i])));
      }
    }
    return terms;
  }

  template <class Reducer, class T>
  [[nodiscard]] SAGITTA_INLINE T pooled(T own) const {
    static_assert(std::is_integral_v<T>);
    T all = own;
    if (size() > 1) {
      Kokkos::parallel_reduce(
          Kokkos::ThreadVectorRange(*team_, size_), [own](int /*member*/, T& part) { part = own; },
          Reducer(all));
    }
    return all;
  }

  Team const* team_ = nullptr;
  int size_ = 1;
  int member_ = 0;
#ifdef __CUDACC__
  unsigned mask_ = 0;  ///< The members among the threads of their warp.
#endif
};

/// Neighbouring threads, each with items of its own, that go to a shared counter together. All must
/// do so, even those without items.
struct Neighbourhood {
  Crew all;
};

}  // namespace sagitta::SAGITTA_BACKEND
