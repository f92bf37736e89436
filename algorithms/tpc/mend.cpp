// Mending: the rounds that leave one segment for each leg, with all its hits.
#include "algorithms/tpc/mend.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// A segment takes in one other in each round, so these join a leg of five pieces at least.
constexpr int join_rounds = 4;

struct StartMending {
  static constexpr char const* label = "sagitta::tpc::start_mending";
  View<Standing> standings;
  View<int> heirs;

  SAGITTA_INLINE void operator()(int s) const {
    standings[s] = {};
    heirs[2 * s] = 2 * s;
    heirs[2 * s + 1] = 2 * s + 1;
  }
};

struct Relink {
  static constexpr char const* label = "sagitta::tpc::relink";
  ConstView<Link> before;
  ConstView<int> heirs;
  View<Link> after;

  SAGITTA_INLINE void operator()(int end) const {
    Link link = before[end];
    if (link.end != no_end && heirs[end] != no_end && heirs[link.end] != no_end &&
        segment_of(heirs[link.end]) != segment_of(heirs[end])) {
      link.end = heirs[link.end];
      after[heirs[end]] = link;
    }
  }
};

struct NeedsFit {
  ConstView<Standing> standings;

  SAGITTA_INLINE bool operator()(int s) const { return standings[s].needs_fit; }
};

struct EndRound {
  static constexpr char const* label = "sagitta::tpc::end_round";
  View<Standing> standings;
  View<int> heirs;

  SAGITTA_INLINE void operator()(int s) const {
    standings[s].needs_fit = false;
    heirs[2 * s] = 2 * s;
    heirs[2 * s + 1] = 2 * s + 1;
  }
};

/// Brings the links and the fits up to date with the segments.
void catch_up(Stream& stream, Mending& mending, Points const& points, Model const& model) {
  int const count = mending.standings.count();
  auto links = stream.filled<Link>(mending.links.size(), 0xFF);
  launch(stream, links.count(), Relink{mending.links, mending.heirs, links});
  mending.links = std::move(links);
  refit_segments(stream, compact(stream, count, NeedsFit{mending.standings}), mending.segments,
                 points, model, mending.fits);
  launch(stream, count, EndRound{mending.standings, mending.heirs});
}

}  // namespace

void mend_segments(Stream& stream, Segments& segments, SegmentFits& fits, Buffer<Link>& links,
                   Points const& points, Model const& model) {
  Mending mending{segments, fits, links, stream.buffer<Standing>(segments.heads.size()),
                  stream.buffer<int>(links.size())};
  launch(stream, segments.heads.count(), StartMending{mending.standings, mending.heirs});
  weld_links(stream, mending, model);
  catch_up(stream, mending, points, model);
  for (int round = 0; round < join_rounds && join_pieces(stream, mending, points, model); ++round) {
    catch_up(stream, mending, points, model);
  }
  gather_free_points(stream, mending, points, model);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
