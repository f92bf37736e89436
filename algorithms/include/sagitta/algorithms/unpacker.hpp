#pragma once

#include <memory>

#include "sagitta/core/errors.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/packed.hpp"
#include "sagitta/core/raw.hpp"

namespace sagitta {

class Engine;

/// Turns stored forms back into tables. It keeps its workspace and treats Kokkos as a
/// Reconstructor does. Each call replaces what its outputs held, and after an exception they are
/// empty. `first_event` is the number that messages give the first event.
class Unpacker {
 public:
  /// If `strict`, a damaged or missing page is an InputError, and not just noted in the log.
  explicit Unpacker(Execution const& execution = {}, bool strict = false);
  Unpacker(Unpacker&& other) noexcept;
  Unpacker& operator=(Unpacker&& other) noexcept;
  ~Unpacker();

  /// The digits come by sector, endpoint and page.
  void decode(TpcPages const& pages, TpcGeometry const& geometry, Digits& digits, RawLog& log,
              std::size_t first_event = 0);

  /// The clusters of one or more whole units of `Packed::bytes`, sorted by sector, row, time and
  /// pad.
  /// Damage is an InputError that names the block, with units counted from `first_unit`.
  void decompress(std::span<std::uint8_t const> units, Clusters& clusters,
                  ClusterFilter const& filter = {}, std::size_t first_unit = 0);

  [[nodiscard]] Usage usage() const;

 private:
  std::unique_ptr<Engine> engine_;
  std::size_t batch_hits_;
  bool strict_;
  std::size_t memory_limit_;
};

/// What `encode_pages` could not keep as it was.
struct EncodingLosses {
  std::uint64_t rejected = 0;    ///< Invalid digits, left out.
  std::uint64_t duplicates = 0;  ///< Of a pad and time bin, only the largest charge is kept.
  std::uint64_t clamped = 0;     ///< Charges below 0, or above what the format holds.
};

/// Writes digits as pages, by sector, endpoint and time, from orbit 0. It runs on the calling
/// thread. The link-based formats need `channels`. If `strict`, any loss is an InputError.
EncodingLosses encode_pages(TpcDigits const& digits, TpcGeometry const& geometry, PageFormat format,
                            std::span<PadChannel const> channels, Pages& pages, bool strict = false,
                            std::size_t first_event = 0);

}  // namespace sagitta
