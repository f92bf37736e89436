#pragma once

#include <array>
#include <string_view>
#include <type_traits>

// How each kernel is launched on each architecture. A kernel is a functor, and its `label` is its
// key here. Nothing in this file changes a result.
namespace sagitta::policy {

struct Launch {
  int team_size = 1;   ///< Threads of a GPU block; with min_blocks, its launch bounds.
  int min_blocks = 1;  ///< Blocks that a multiprocessor must be able to hold.
  int chunk_size = 1;  ///< Work items that a thread, or a team, takes at a time.
  int scratch = 0;     ///< Bytes for a team; 0 reads the data where it lies.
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
struct Vega;
struct Mi2xx;
struct OtherGpu;

/// The default, for a GPU that has no table. Not measured.
template <class Architecture>
struct Table {
  static constexpr int batch_hits = 1 << 21;
  static constexpr int fragment_bins = 4000;
  static constexpr Launch others{.team_size = 256};
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 256, .chunk_size = 256, .scratch = 8192}},
      Entry{"sagitta::clustering::find_clusters", {.team_size = 128, .scratch = 32000}},
      // These have few, long threads, which small teams spread over more multiprocessors.
      Entry{"sagitta::raw::survey_pages", {.team_size = 32}},
      Entry{"sagitta::tpc::dedx", {.team_size = 64}},
      Entry{"sagitta::matching::search", {.team_size = 32}},
      Entry{"sagitta::compression::tokenise", {.team_size = 32}},
      Entry{"sagitta::compression::count_tokens", {.team_size = 32}},
      Entry{"sagitta::compression::code_blocks", {.team_size = 32}},
      Entry{"sagitta::compression::decode_blocks", {.team_size = 32}},
  };
};

/// Set by hand, with the entries for `contest` and `drop_lost_hits` from `sagitta tune` on 16
/// cores.
template <>
struct Table<OpenMP> {
  static constexpr int batch_hits = 1 << 14;  ///< For one thread; more take more.
  static constexpr int fragment_bins = 1000;
  static constexpr Launch others{.chunk_size = 4096};
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours", {.chunk_size = 1024}},
      Entry{"sagitta::tpc::follow", {.chunk_size = 256}},
      Entry{"sagitta::tpc::fit", {.chunk_size = 256}},
      Entry{"sagitta::tpc::match_ends", {.chunk_size = 64}},
      Entry{"sagitta::tpc::contest", {.chunk_size = 64}},
      Entry{"sagitta::tpc::drop_lost_hits", {.chunk_size = 64}},
      Entry{"sagitta::pixel::fit", {.chunk_size = 256}},
      Entry{"sagitta::pixel::final_fit", {.chunk_size = 256}},
      Entry{"sagitta::raw::survey_pages", {.chunk_size = 16}},
      Entry{"sagitta::compression::tokenise", {.chunk_size = 1}},
      Entry{"sagitta::compression::count_tokens", {.chunk_size = 8}},
      Entry{"sagitta::compression::code_blocks", {.chunk_size = 4}},
      Entry{"sagitta::compression::decode_blocks", {.chunk_size = 1}},
      Entry{"sagitta::clustering::find_clusters", {.chunk_size = 32, .scratch = 32000}},
  };
};

/// As OpenMP, on one thread. Not measured apart.
template <>
struct Table<Serial> : Table<OpenMP> {};

/// What `sagitta tune` found on an H100, or could not improve. The batch size is set by hand.
template <>
struct Table<Hopper> : Table<OtherGpu> {
  static constexpr int batch_hits = 1 << 22;
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours", {.team_size = 64, .chunk_size = 64, .scratch = 1536}},
      Entry{"sagitta::tpc::follow", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::tpc::accept", {.team_size = 128, .min_blocks = 8}},
      Entry{"sagitta::tpc::contest", {.team_size = 32, .min_blocks = 8}},
      Entry{"sagitta::tpc::drop_lost_hits", {.team_size = 32, .min_blocks = 8}},
      Entry{"sagitta::tpc::fit", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::tpc::match_ends", {.team_size = 64, .min_blocks = 8}},
      Entry{"sagitta::pixel::find_doublets", {.team_size = 256, .chunk_size = 2}},
      Entry{"sagitta::pixel::connect", {.team_size = 128, .min_blocks = 8}},
      Entry{"sagitta::pixel::fit", {.team_size = 64, .min_blocks = 4}},
      Entry{"sagitta::pixel::bid", {.team_size = 32, .min_blocks = 8}},
      Entry{"sagitta::pixel::final_fit", {.team_size = 64, .min_blocks = 4}},

      Entry{"sagitta::clustering::find_clusters",
            {.team_size = 128, .min_blocks = 7, .scratch = 32000}},
  };
};

// The next four are not measured. They start from the block sizes that ALICE O2 publishes for its
// kernels with the same jobs.

template <>
struct Table<Turing> : Table<OtherGpu> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 640, .chunk_size = 640, .scratch = 16384}},
      Entry{"sagitta::tpc::follow", {.team_size = 256, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 32, .min_blocks = 8}},
  };
};

template <>
struct Table<Ampere> : Table<OtherGpu> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 640, .chunk_size = 640, .scratch = 16384}},
      Entry{"sagitta::tpc::follow", {.team_size = 256, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 64, .min_blocks = 4}},
  };
};

template <>
struct Table<Vega> : Table<OtherGpu> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 1024, .chunk_size = 1024, .scratch = 24576}},
      Entry{"sagitta::tpc::follow", {.team_size = 256, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 64}},
  };
};

template <>
struct Table<Mi2xx> : Table<OtherGpu> {
  static constexpr std::array kernels{
      Entry{"sagitta::tpc::find_neighbours",
            {.team_size = 1024, .chunk_size = 1024, .scratch = 24576}},
      Entry{"sagitta::tpc::follow", {.team_size = 512, .min_blocks = 2}},
      Entry{"sagitta::tpc::fit", {.team_size = 128}},
  };
};

template <class Architecture>
constexpr Launch launch_for(std::string_view label) {
  for (Entry const& entry : Table<Architecture>::kernels) {
    if (entry.label == label) {
      return entry.launch;
    }
  }
  // A GPU's table needs only the entries in which it differs from the default.
  if constexpr (std::is_base_of_v<Table<OtherGpu>, Table<Architecture>> &&
                !std::is_same_v<Architecture, OtherGpu>) {
    return launch_for<OtherGpu>(label);
  } else {
    return Table<Architecture>::others;
  }
}

/// The launch bounds that a tuning build compiles besides the table's.
inline constexpr std::array tuning_bounds{Launch{.team_size = 32, .min_blocks = 8},
                                          Launch{.team_size = 256, .min_blocks = 1},
                                          Launch{.team_size = 128, .min_blocks = 8}};

}  // namespace sagitta::policy
