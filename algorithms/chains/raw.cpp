// From pages to digits, and from packed units to clusters.
#include "algorithms/compression/units.hpp"
#include "algorithms/runtime/engine.hpp"
#include "algorithms/raw/pages.hpp"
#include "algorithms/runtime/streams.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

class Unpacking final : public UnpackEngine {
 public:
  explicit Unpacking(Execution const& execution) : streams_(execution) {}

  void decode(std::span<Part<TpcPages> const> parts, TpcGeometry const& geometry, bool strict,
              Digits& digits, RawLog& log) override {
    using Decoded = std::pair<DigitTable, RawLog>;
    PadSetup const pads(streams_.kernels, geometry);
    streams_.pipeline(
        parts.size(), [&](Stream& stream, std::size_t i) { return stage(stream, parts[i].view()); },
        [&](Stream& stream, std::size_t i, Staged<TpcPages> const& input) {
          raw::PageIndex const index =
              raw::index_pages(stream, input, parts[i].place.first_event, pads.plane, strict);
          Column<std::uint32_t> const none(parts[i].offsets.size() - 1, 0);
          return Decoded{raw::write_digits(stream, index.source, static_cast<int>(none.size())),
                         RawLog{none, none, index.faults, {}}};
        },
        [&](Stream& stream, std::size_t i, Decoded const& decoded) {
          append_rows(stream, decoded.first, digits, parts[i].place.continues);
          append_log(decoded.second, log, parts[i].place.continues);
        });
  }

  void decompress(std::span<packed::Unit const> units, ClusterFilter const& filter,
                  Clusters& clusters) override {
    streams_.pipeline(
        units.size(), [&](Stream& stream, std::size_t i) { return stream.upload(units[i].blocks); },
        [&](Stream& stream, std::size_t i, Buffer<std::uint8_t> const& blocks) {
          return compression::decode(stream, units[i],
                                     reinterpret_cast<std::uint32_t const*>(blocks.data()), filter);
        },
        [&](Stream& stream, std::size_t /*i*/, ClusterTable const& table) {
          append_rows(stream, table, clusters, false);
        });
  }

  [[nodiscard]] std::size_t batch_hits() const override { return streams_.kernels.batch_hits(); }
  [[nodiscard]] Usage usage() const override { return streams_.usage(); }

 private:
  Streams streams_;
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND

template <>
std::unique_ptr<sagitta::UnpackEngine>
sagitta::make_unpack_engine<sagitta::SAGITTA_BACKEND::backend>(Execution const& execution) {
  return std::make_unique<SAGITTA_BACKEND::Unpacking>(execution);
}
