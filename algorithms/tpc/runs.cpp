// Marking the runs of displaced hits that a fit has noticed.
#include "algorithms/tpc/runs.hpp"

#include "algorithms/tpc/run_search.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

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
    RunSearch const search(samples, measure_offsets(samples, measurements, model).priors,
                           model.cuts);
    for (Sample const& sample : samples) {
      sample.hit->at.run = search.is_good() ? run_for(sample.run_variance) : 0;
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
