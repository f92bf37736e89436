#pragma once

#include <functional>

#include "io/tracks/outcome.hpp"

namespace sagitta {

/// The outcomes of a job so far, in a file that is only appended to. So a kill spoils at most the
/// last one, which its checksum shows.
class Journal {
 public:
  /// Opens or starts the file. `job` has a line for all that the outcomes depend on. Throws
  /// ConfigError if the file is another job's, or is in use, and MachineError if locking it fails.
  Journal(std::filesystem::path path, std::string const& job);
  Journal(Journal const&) = delete;
  Journal& operator=(Journal const&) = delete;
  /// Removes the file if it holds no outcome.
  ~Journal();

  /// False on a file system that has no locks, where nothing keeps a second job out.
  [[nodiscard]] bool is_locked() const { return is_locked_; }

  /// Calls `take` with each whole outcome, and drops what follows. Call it before any `append`.
  void replay(std::function<void(Outcome const&)> const& take);
  void append(std::span<std::uint8_t const> outcome);
  void remove();

 private:
  void open_and_lock();
  void check_heading(std::string const& heading);
  std::size_t read(std::uint64_t at, void* into, std::size_t size) const;
  void write(void const* from, std::size_t size);

  std::filesystem::path path_;
  int file_ = -1;
  bool is_locked_ = false;
  std::uint64_t start_ = 0;  ///< Of the outcomes.
  std::uint64_t end_ = 0;
};

}  // namespace sagitta
