#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace sagitta {

/// Room on a disk for what does not fit in memory. It has no name, so it goes with its process.
class ScratchFile {
 public:
  /// It lies in the folder of `beside`, which messages name.
  explicit ScratchFile(std::filesystem::path beside);
  ScratchFile(ScratchFile const&) = delete;
  ScratchFile& operator=(ScratchFile const&) = delete;
  ~ScratchFile();

  void write(std::uint64_t offset, std::span<std::byte const> bytes);
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  std::filesystem::path beside_;
  int file_;
};

}  // namespace sagitta
