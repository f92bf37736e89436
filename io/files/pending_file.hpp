#pragma once

#include <filesystem>
#include <string_view>

namespace sagitta {

/// An output under a temporary name beside its place. Until `commit`, what is at the place is
/// untouched; without it, the temporary file is removed. A lock on it tells other jobs that it is
/// in use.
class PendingFile {
 public:
  /// Throws ConfigError if no file can be made there.
  explicit PendingFile(std::filesystem::path const& target);
  PendingFile(PendingFile const&) = delete;
  PendingFile& operator=(PendingFile const&) = delete;
  ~PendingFile();

  [[nodiscard]] std::filesystem::path const& temporary() const { return temporary_; }
  void commit();
  /// Writes `text` as the whole file, and commits it.
  void commit(std::string_view text);

 private:
  void discard();

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int lock_ = -1;
  bool is_committed_ = false;
};

/// Throws MachineError if `cause`, an errno, is the disk's fault, and else ConfigError.
[[noreturn]] void throw_unwritable(std::filesystem::path const& path, int cause);

/// Removes the temporary files that killed jobs have left beside `target`. It keeps those of
/// running jobs, and all where the file system has no locks to tell them by.
void remove_stale_files(std::filesystem::path const& target);

/// From now on a PendingFile throws ConfigError if another process is writing its target. This is
/// for a task among several of one launcher, which would otherwise all write the same file.
void refuse_shared_outputs();

/// Removes every temporary file. A signal handler may call this.
void remove_pending_files() noexcept;

}  // namespace sagitta
