// Marking the runs of displaced hits that a fit has noticed.
#include "algorithms/tpc/runs.hpp"

#include "algorithms/tpc/run_search.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// What each hit of a run costs, in χ². Many hits that are only slightly off may as well be the
/// right ones, and a fit loses more by leaving them out than by their offset.
constexpr float chi2_per_hit = 3;

/// The segments that some fits go through.
struct FitPieces {
  ConstView<Fit> fits;
  ConstView<int> which;
  View<Segment> segments;
  ConstView<Link> links;

  /// Calls `visit(segment, is_entered_outside)` for each, in turn.
  template <class Visit>
  SAGITTA_INLINE void for_each(int item, Visit const& visit) const {
    Fit const& fit = fits[which[item]];
    for (int piece = 0, entry = fit.entry; piece < fit.pieces; ++piece) {
      entry = piece > 0 ? links[other_end(entry)].end : entry;
      visit(segments[segment_of(entry)], is_outer(entry));
    }
  }
};

struct CountSamples {
  static constexpr char const* label = "sagitta::tpc::count_samples";
  FitPieces pieces;
  View<int> counts;

  SAGITTA_INLINE void operator()(int item) const {
    int count = 0;
    pieces.for_each(item,
                    [&](Segment const& segment, bool /*inwards*/) { count += segment.count; });
    counts[item] = count;
  }
};

/// Marks the hits of the runs, and less so those beside them, for a run fades in and out. Where two
/// tracks cross, it even has a twin with the opposite sign. `per_t` turns a difference in t into a
/// share of the way over which that happens.
SAGITTA_INLINE void mark(std::span<Sample const> samples, float per_t) {
  constexpr float flank_share = 0.25F;  // Of a run's variance, right beside it.
  int const count = static_cast<int>(samples.size());
  for (int step = -1; step <= 1; step += 2) {
    Sample const* last = nullptr;
    for (int h = step > 0 ? 0 : count - 1; h >= 0 && h < count; h += step) {
      Sample const& sample = samples[h];
      last = sample.run_variance > 0 ? &sample : last;
      if (last != nullptr) {
        float const nearness = max(1 - abs(sample.t - last->t) * per_t, 0.F);
        float const share = last == &sample ? 1 : flank_share * square(nearness);
        RowHit& at = sample.hit->at;
        at.run = static_cast<std::uint16_t>(max(at.run, run_for(share * last->run_variance)));
      }
    }
  }
}

struct MarkRuns {
  static constexpr char const* label = "sagitta::tpc::mark_runs";
  FitPieces pieces;
  ConstView<int> offsets;
  View<Sample> scratch;
  Measurements measurements;
  Model model;

  SAGITTA_FUNCTION void operator()(int item) const {
    auto const samples = span_of(scratch, offsets[item], offsets[item + 1] - offsets[item]);
    bool const is_final = is_given(pieces.links);
    float const shift = pieces.fits[pieces.which[item]].shift;
    int count = 0;
    pieces.for_each(item, [&](Segment& segment, bool inwards) {
      float const side = is_final ? model.side_of_group(segment.group) : 1;
      for (int h = 0; h < segment.count; ++h) {
        SegmentHit& hit = segment.hits[inwards ? h : segment.count - 1 - h];
        samples[count++] = {&hit, measurements.place(hit, model, side, shift)};
      }
      segment.has_runs = true;
      // The final fit has other errors for space points, and other places under distortions.
      segment.is_checked = is_final || !(is_given(measurements.dx) || model.distortion.is_map());
    });
    Curve const curve = measure_offsets(samples, measurements, model);
    RunSearch const search(samples, curve.priors, model.cuts, chi2_per_hit);
    for (Sample const& sample : samples) {
      sample.hit->at.run = 0;
    }
    if (search.is_good()) {
      // t runs over 2, and half of the spoilt length is on either side of a run.
      mark(samples, curve.length / model.spoilt_length());
    }
  }
};

}  // namespace

void mark_runs(Stream& stream, Buffer<Fit> const& fits, Selection const& which,
               Segments const& segments, ConstView<Link> const& links,
               Measurements const& measurements, Model const& model) {
  if (which.count == 0) {
    return;
  }
  FitPieces const pieces{fits, which.indices, segments.heads, links};
  auto offsets = stream.buffer<int>(which.count + 1);
  launch(stream, which.count, CountSamples{pieces, offsets});
  auto const scratch = stream.buffer<Sample>(counts_to_offsets(stream, offsets));
  launch(stream, which.count, MarkRuns{pieces, offsets, scratch, measurements, model});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
