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
SAGITTA_INLINE void mark(Crew const& crew, std::span<Sample> samples, float per_t) {
  constexpr float flank_share = 0.25F;  // Of a run's variance, right beside it.
  int const count = static_cast<int>(samples.size());
  // The weights have served, and give way to the variance that each of the two walks finds.
  crew.change({0, 2}, [&](int walk) {
    float run_variance = 0;
    float run_t = 0;
    for (int k = 0; k < count; ++k) {
      Sample& sample = samples[walked(k, count, walk == 0)];
      bool const is_in_run = sample.run_variance > 0;
      run_variance = is_in_run ? sample.run_variance : run_variance;
      run_t = is_in_run ? sample.t : run_t;
      float const nearness = max(1 - abs(sample.t - run_t) * per_t, 0.F);
      sample.weight[walk] = (is_in_run ? 1 : flank_share * square(nearness)) * run_variance;
    }
  });
  crew.share({0, count}, [&](int h) {
    Sample const& sample = samples[h];
    sample.hit->at.run =
        static_cast<std::uint16_t>(max(run_for(sample.weight[0]), run_for(sample.weight[1])));
  });
}

struct MarkRuns {
  static constexpr char const* label = "sagitta::tpc::mark_runs";
  FitPieces pieces;
  ConstView<int> offsets;
  View<Sample> scratch;
  Measurements measurements;
  Model model;

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    auto const samples = span_of(scratch, offsets[item], offsets[item + 1] - offsets[item]);
    bool const is_final = is_given(pieces.links);
    float const shift = pieces.fits[pieces.which[item]].shift;
    int count = 0;
    pieces.for_each(item, [&](Segment& segment, bool inwards) {
      float const side = is_final ? model.side_of_group(segment.group) : 1;
      crew.change({0, segment.count}, [&](int h) {
        SegmentHit& hit = segment.hits[walked(h, segment.count, inwards)];
        samples[count + h] = {&hit, measurements.place(hit, model, side, shift)};
      });
      count += segment.count;
      segment.has_runs = true;
      // The final fit has other errors for space points, and other places under distortions.
      segment.is_checked = is_final || !(is_given(measurements.dx) || model.distortion.is_map());
    });
    Curve const curve = measure_offsets(crew, samples, measurements, model);
    RunSearch const search(crew, samples, curve.priors, model.cuts, chi2_per_hit);
    if (search.is_good()) {
      // t runs over 2, and half of the spoilt length is on either side of a run.
      mark(crew, samples, curve.length / model.spoilt_length());
    } else {
      crew.share({0, count}, [&](int h) { samples[h].hit->at.run = 0; });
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
