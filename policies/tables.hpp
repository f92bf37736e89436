#pragma once

#include <array>
#include <span>
#include <string_view>

#include "sagitta/core/execution.hpp"

// How each kernel is launched on each architecture. A kernel is a functor, and its `label` is its
// key here. Nothing in this file changes a result.
namespace sagitta::policy {

struct Launch {
  int team_size = 1;  ///< Threads of a GPU block; with min_blocks or min_waves, its launch bounds.
  int vector_length = 1;  ///< Those of them that share an item, in a kernel that can share one.
  int min_blocks = 1;     ///< NVIDIA: blocks that a multiprocessor must be able to hold.
  int chunk_size = 1;     ///< Work items that a thread, or a team, takes at a time.
  int scratch = 0;        ///< Bytes for a team; 0 reads the data where it lies.
  /// AMD: wavefronts that each of a compute unit's four SIMD units must be able to hold. They share
  /// 512 registers a thread, and so do those of a block.
  int min_waves = 1;
  /// Where items are too few for so many threads, chunks get shorter, and then crews larger.
  int least_threads = 0;
};

/// The bytes of scratch memory that a team can be given.
inline constexpr int most_scratch = 32000;

/// How much work a thread holds at a time. These size arrays and loops, and so are compiled in.
struct Grains {
  int sorted_keys;   ///< Sorted by one thread, and then written by one in each round of merging.
  int summed;        ///< Values of a prefix sum.
  int buckets;       ///< Looked through for those that have anything to sort.
  int tested_hits;   ///< The most hits that a search tests without a branch, if more than a group.
  int stub_packs;    ///< Packs of doublets whose chains of divisions overlap.
  int doublets;      ///< Collected before the thread goes to the shared counter.
  int cells;         ///< The same for cells, and for pairs of ends.
  int ranked_items;  ///< The most of a crowded bucket that all find their places at once.
  int links;         ///< The links of hypotheses that a lane reserves at a time.
  int digits;        ///< Rows of a table of digits that are read or skipped together.
  int clusters;      ///< Looked through for those on no track, with one visit to the counter.
  int token_counters;  ///< The most copies of the counters of a packed unit's tokens.
  int valley_shares;   ///< The threads that share the search for a higher peak around one.
};

struct Entry {
  std::string_view label;
  Launch launch;
};

struct Serial;
struct OpenMP;
struct Turing;
struct Ampere;
struct Hopper;
struct Ada;
struct Blackwell;
struct Vega;
struct Mi2xx;
struct Mi300;
struct Intel;
struct OtherNvidia;
struct OtherAmd;

template <class Architecture>
struct Table;

/// The defaults for a GPU whose warps, or wavefronts, have so many threads. Not measured.
template <int Warp>
struct GpuTable {
  using Defaults = GpuTable;
  static constexpr int warp = Warp;
  static constexpr int batch_hits = 1 << 21;
  /// The kernels of one batch run while the host waits for a count from the other.
  static constexpr int streams = 2;
  static constexpr int fragment_bins = 4000;
  static constexpr Grains grains{.sorted_keys = 4,
                                 .summed = 8,
                                 .buckets = 1,
                                 .tested_hits = 1,
                                 .stub_packs = 1,
                                 .doublets = 48,
                                 .cells = 4,
                                 .ranked_items = 8192,
                                 .links = 4,
                                 .digits = 16,
                                 .clusters = 8,
                                 .token_counters = 256,
                                 .valley_shares = 4};
  static constexpr Launch others{.team_size = 256};
  /// Neighbouring threads read neighbouring hits, and none is left alone with the longest track.
  static constexpr Launch over_hits{
      .team_size = 128, .vector_length = 16, .least_threads = 1 << 20};
  /// A filter's steps follow each other, so the longest track sets the time of a small launch.
  /// Spare threads shorten its searches. So it is with the tracks of a vertex.
  static constexpr Launch over_steps{.team_size = 64, .least_threads = 1 << 17};
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 256, .chunk_size = 256, .scratch = 8192}},
      Entry{"sagitta::tpc::follow", over_steps},
      Entry{"sagitta::pixel::follow", over_steps},
      Entry{"sagitta::matching::search", over_steps},
      Entry{"sagitta::tpc::propose", over_steps},
      Entry{"sagitta::vertex::move_peaks", over_steps},
      Entry{"sagitta::vertex::weigh_pairs", over_steps},
      Entry{"sagitta::pixel::fit_vertices", over_steps},
      Entry{"sagitta::tpc::bid_for_points", {.team_size = 64, .least_threads = 1 << 19}},
      Entry{"sagitta::tpc::take_points", {.team_size = 64, .least_threads = 1 << 19}},
      Entry{"sagitta::tpc::judge", over_hits},
      Entry{"sagitta::tpc::drop_lost_hits", over_hits},
      Entry{"sagitta::tpc::dedx", over_hits},
      Entry{"sagitta::tpc::mark_runs",
            {.team_size = 64, .vector_length = 16, .least_threads = 1 << 17}},
      Entry{"sagitta::tpc::test_pairs",
            {.team_size = 64, .vector_length = 16, .least_threads = 1 << 17}},
      Entry{"sagitta::pixel::bound_lines", {.team_size = 256, .chunk_size = 16}},
      Entry{"sagitta::clustering::find_clusters", {.team_size = 128, .scratch = 32000}},
      Entry{"sagitta::tpc::bid", over_hits},
      Entry{"sagitta::tpc::accept", over_hits},
      Entry{"sagitta::tpc::contest", over_hits},
      Entry{"sagitta::tpc::match_ends", over_hits},
      Entry{"sagitta::tpc::spread_shifts", over_hits},
      Entry{"sagitta::tpc::write_hits", over_hits},
      Entry{"sagitta::slicing::keep_tracks", over_hits},
      Entry{"sagitta::slicing::fetch_places", {.team_size = 256, .vector_length = warp}},
      Entry{"sagitta::slicing::number_rows", {.team_size = 256, .vector_length = warp}},
      // A few hundred warps fill the bus, and leave the GPU to the tracker's kernels.
      Entry{"sagitta::slicing::fetch_charges",
            {.team_size = 128, .vector_length = warp, .chunk_size = 512}},
      Entry{"sagitta::compression::mark_attached", over_hits},
      Entry{"sagitta::compression::gather_blocks", over_hits},
      // A member for each card of a dense block, of which there are about ten.
      Entry{"sagitta::raw::survey_pages", {.team_size = warp, .vector_length = 16}},
      // These have few, long threads, which small teams spread over more multiprocessors.
      Entry{"sagitta::compression::tokenise", {.team_size = warp}},
      Entry{"sagitta::compression::count_tokens", {.team_size = warp}},
      Entry{"sagitta::compression::code_blocks", {.team_size = warp}},
      Entry{"sagitta::compression::decode_blocks", {.team_size = warp}},
  };
};

template <>
struct Table<OtherNvidia> : GpuTable<32> {};

template <>
struct Table<OtherAmd> : GpuTable<64> {};

/// Not measured. A team is a work-group, and its vector lanes lie in one sub-group. SYCL has no
/// launch bounds.
template <>
struct Table<Intel> : GpuTable<16> {};

/// Set by hand, with the entries for `contest` and `drop_lost_hits` from `sagitta tune` on 16
/// cores.
template <>
struct Table<OpenMP> {
  using Defaults = Table;
  static constexpr int warp = 1;
  static constexpr int batch_hits = 1 << 14;  ///< For one thread; more take more.
  static constexpr int streams = 1;
  static constexpr int fragment_bins = 1000;
  static constexpr Grains grains{.sorted_keys = 16,
                                 .summed = 1,
                                 .buckets = 64,
                                 .tested_hits = 32,
                                 .stub_packs = 8,
                                 .doublets = 512,
                                 .cells = 64,
                                 .ranked_items = 0,
                                 .links = 16,
                                 .digits = 256,
                                 .clusters = 1024,
                                 .token_counters = 4,
                                 .valley_shares = 1};
  static constexpr Launch others{.chunk_size = 4096};
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours", {.chunk_size = 1024}},
      Entry{"sagitta::tpc::follow", {.chunk_size = 2048}},
      Entry{"sagitta::tpc::fit", {.chunk_size = 2048}},
      Entry{"sagitta::tpc::match_ends", {.chunk_size = 64}},
      Entry{"sagitta::tpc::score_pairs", {.chunk_size = 256}},
      Entry{"sagitta::tpc::contest", {.chunk_size = 64}},
      Entry{"sagitta::tpc::drop_lost_hits", {.chunk_size = 64}},
      Entry{"sagitta::pixel::fit", {.chunk_size = 256}},
      Entry{"sagitta::pixel::final_fit", {.chunk_size = 1024}},
      Entry{"sagitta::pixel::fit_vertices", {.chunk_size = 256}},
      Entry{"sagitta::pixel::list_candidates", {.chunk_size = 256}},
      Entry{"sagitta::vertex::weigh_pairs", {.chunk_size = 64}},
      Entry{"sagitta::pixel::follow", {.chunk_size = 1024}},
      Entry{"sagitta::pixel::fit_electrons", {.chunk_size = 64}},
      Entry{"sagitta::matching::search", {.chunk_size = 256}},
      Entry{"sagitta::vertex::fit_pairs", {.chunk_size = 256}},
      Entry{"sagitta::raw::survey_pages", {.chunk_size = 16}},
      Entry{"sagitta::slicing::keep_tracks", {.chunk_size = 256}},
      Entry{"sagitta::compression::tokenise", {.chunk_size = 1}},
      Entry{"sagitta::compression::count_tokens", {.chunk_size = 8}},
      Entry{"sagitta::compression::code_blocks", {.chunk_size = 4}},
      Entry{"sagitta::compression::decode_blocks", {.chunk_size = 1}},
      Entry{"sagitta::clustering::find_clusters", {.chunk_size = 32, .scratch = 32000}},
  };
};

/// As OpenMP, on which `sagitta tune` with one thread finds nothing better.
template <>
struct Table<Serial> : Table<OpenMP> {};

/// What `sagitta tune` found on an H100 and an H200, or could not improve.
template <>
struct Table<Hopper> : Table<OtherNvidia> {
  static constexpr int batch_hits = 5 << 20;
  static constexpr int streams = 3;
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours", {.team_size = 64, .chunk_size = 64, .scratch = 1536}},
      Entry{"sagitta::tpc::follow", {.team_size = 64, .min_blocks = 8, .least_threads = 1 << 16}},
      Entry{"sagitta::tpc::accept", {.team_size = 128, .vector_length = 32, .min_blocks = 8}},
      Entry{"sagitta::tpc::fit", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::tpc::match_ends", {.team_size = 64, .vector_length = 32, .min_blocks = 16}},
      Entry{"sagitta::tpc::propose", {.team_size = 128, .min_blocks = 8, .least_threads = 1 << 17}},
      Entry{"sagitta::tpc::dedx",
            {.team_size = 128, .vector_length = 16, .min_blocks = 8, .least_threads = 1 << 20}},
      Entry{"sagitta::tpc::write_hits", {.team_size = 64, .vector_length = 32}},
      Entry{"sagitta::tpc::judge",
            {.team_size = 128, .vector_length = 32, .least_threads = 1 << 20}},
      Entry{"sagitta::tpc::test_pairs",
            {.team_size = 64, .vector_length = 16, .least_threads = 1 << 15}},
      Entry{"sagitta::pixel::gather_hits",
            {.team_size = 256, .chunk_size = 2, .least_threads = 1 << 16}},
      Entry{"sagitta::pixel::find_doublets",
            {.team_size = 128, .min_blocks = 8, .chunk_size = 2, .least_threads = 1 << 16}},
      Entry{"sagitta::pixel::sift_doublets",
            {.team_size = 128, .min_blocks = 8, .chunk_size = 2, .least_threads = 1 << 16}},
      Entry{"sagitta::pixel::connect", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::pixel::fit", {.team_size = 64, .min_blocks = 4}},
      Entry{"sagitta::pixel::follow", {.team_size = 64, .min_blocks = 8, .least_threads = 1 << 17}},
      Entry{"sagitta::pixel::bid", {.team_size = 32, .min_blocks = 8}},
      Entry{"sagitta::pixel::final_fit", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::clustering::find_clusters",
            {.team_size = 128, .min_blocks = 7, .scratch = 32000}},
  };
};

/// Not measured. Its multiprocessors have as many registers as Hopper's, and less shared memory.
template <>
struct Table<Ada> : Table<Hopper> {
  static constexpr int batch_hits = Table<OtherNvidia>::batch_hits;
};

/// Not measured. Its multiprocessors hold what Hopper's do.
template <>
struct Table<Blackwell> : Table<Hopper> {};

// The next four are not measured. They start from the block sizes that ALICE O2 publishes for its
// kernels with the same jobs. On AMD's, its large blocks would leave `find_neighbours` and `follow`
// too few registers.

template <>
struct Table<Turing> : Table<OtherNvidia> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 640, .chunk_size = 640, .scratch = 16384}},
      Entry{"sagitta::tpc::follow", {.team_size = 256, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 32, .min_blocks = 8}},
  };
};

template <>
struct Table<Ampere> : Table<OtherNvidia> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 640, .chunk_size = 640, .scratch = 16384}},
      Entry{"sagitta::tpc::follow", {.team_size = 256, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 64, .min_blocks = 4}},
  };
};

template <>
struct Table<Vega> : Table<OtherAmd> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::fit", {.team_size = 64}},
  };
};

/// By the compiler's report, no kernel spills vector registers for the sake of its bounds here.
template <>
struct Table<Mi2xx> : Table<OtherAmd> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::fit", {.team_size = 128}},
  };
};

/// Not measured. Its compute units have the registers and the local memory of the MI2xx.
template <>
struct Table<Mi300> : Table<Mi2xx> {
  static constexpr int batch_hits = 1 << 22;
};

/// A table needs only the entries in which it differs from its `Defaults`.
template <class Architecture>
constexpr Launch launch_for(std::string_view label) {
  using Own = Table<Architecture>;
  for (auto const entries :
       {std::span<Entry const>(Own::kernels), std::span<Entry const>(Own::Defaults::kernels)}) {
    for (Entry const& entry : entries) {
      if (entry.label == label) {
        return entry.launch;
      }
    }
  }
  return Own::others;
}

/// The launch bounds that a tuning build compiles besides the table's.
constexpr std::array<Launch, 3> tuning_bounds(Backend backend) {
  if (backend == Backend::hip) {
    return {Launch{.team_size = 64, .min_waves = 2}, Launch{.team_size = 256},
            Launch{.team_size = 128, .min_waves = 4}};
  }
  // They leave a thread 128, 80 and 64 registers.
  return {Launch{.team_size = 64, .min_blocks = 8}, Launch{.team_size = 128, .min_blocks = 6},
          Launch{.team_size = 128, .min_blocks = 8}};
}

/// The second of a kernel's launch bounds, as the back end's compiler means it.
constexpr int occupancy_bound(Launch const& launch, Backend backend) {
  return backend == Backend::hip ? launch.min_waves : launch.min_blocks;
}

}  // namespace sagitta::policy
