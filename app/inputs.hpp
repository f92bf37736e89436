#pragma once

#include <array>
#include <list>
#include <string>
#include <vector>

#include "io/tracks/track_file.hpp"
#include "options.hpp"

namespace sagitta::app {

/// Some events of one input.
struct Portion {
  std::uint32_t file;
  Events events;
  int rank = 0;  ///< That computes them.
};

/// Event files of which only the first and one more are open, so that a job may have thousands.
/// One thread at a time may open them, while any may use their indexes.
class InputFiles {
 public:
  explicit InputFiles(std::string const& first);

  /// Opens another file. The result, like that of `open`, lasts until the next call of either.
  EventFile const& add(std::string const& path);
  /// Throws InputError if the file has changed since it was added.
  [[nodiscard]] EventFile const& open(std::size_t file) const;

  [[nodiscard]] EventFile const& front() const { return first_; }
  [[nodiscard]] std::size_t size() const { return known_.size(); }
  [[nodiscard]] EventIndex const& operator[](std::size_t file) const {
    return known_.at(file).index;
  }

 private:
  /// A file's inode, its size, and the seconds and nanoseconds of its last change.
  using Stamp = std::array<std::int64_t, 4>;
  struct Known {
    Stamp stamp;
    EventIndex index;
  };

  static Stamp stamp_of(std::string const& path);

  std::vector<Known> known_;
  EventFile first_;
  mutable std::optional<EventFile> other_;
  mutable std::size_t other_place_ = 0;  ///< Of the file that `open` has put in `other_`, or 0.
};

/// The input files of a command, checked, with the one detector and the conditions they share.
struct Inputs {
  Inputs(std::vector<std::string> const& paths, ComputeOptions const& options);

  /// Cuts the events "A:B" of all files, counted through and less the first `done`, into batches of
  /// about `hits`.
  [[nodiscard]] std::vector<Portion> batches(std::string const& range, std::uint64_t done,
                                             std::uint64_t hits) const;

  InputFiles files;
  Detector detector;
  Conditions conditions;
  std::vector<std::span<PadChannel const>> channels;  ///< Of each file.
  TrackColumns columns;

 private:
  void check_agrees(EventFile const& file, ComputeOptions const& options) const;
  void take(EventFile const& file, ComputeOptions const& options);

  std::list<ChannelMap> maps_;  ///< Those of `channels` that differ.
};

}  // namespace sagitta::app
