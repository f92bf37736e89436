#include "algorithms/chains/raw.hpp"

namespace sagitta::SAGITTA_BACKEND {

Decoded decode_pages(Stream& stream, Staged<TpcPages> const& pages, PartPlace const& place,
                     Chamber const& chamber, bool strict) {
  Phases phases("sagitta::decode");

  phases.begin("survey");
  auto const index = raw::index_pages(stream, pages, place.first_event, chamber, strict);

  phases.begin("write");
  Column<std::uint32_t> const none(index.events, 0);
  return {raw::write_digits(stream, index.source, index.events), {none, none, index.faults, {}}};
}

clustering::Found make_clusters(Stream& stream, Staged<TpcDigits> const& digits,
                                PartPlace const& place, clustering::Setup const& setup) {
  Phases phases("sagitta::clustering");

  phases.begin("find");
  return find_clusters(stream, digits, place, setup);
}

clustering::Found make_clusters(Stream& stream, Staged<TpcPages> const& pages,
                                PartPlace const& place, clustering::Setup const& setup) {
  Phases phases("sagitta::clustering");

  phases.begin("survey");
  auto const index =
      raw::index_pages(stream, pages, place.first_event, setup.chamber, setup.strict);

  phases.begin("find");
  return find_clusters(stream, index, place, setup);
}

compression::EncodedUnit pack(Stream& stream, Input<TpcClusters> const& input,
                              TrackTable const& tracks, packed::Header header) {
  Phases phases("sagitta::compress");

  phases.begin("arrange");
  auto arranged = compression::arrange(stream, input.hits, input.first_event, tracks, header);

  phases.begin("encode");
  return encode(stream, std::move(arranged), tracks, std::move(header));
}

ClusterTable unpack(Stream& stream, packed::Unit const& unit, Buffer<std::uint8_t> const& blocks,
                    ClusterFilter const& filter) {
  Phases phases("sagitta::decompress");

  phases.begin("decode");
  ConstView<std::uint32_t> const words(reinterpret_cast<std::uint32_t const*>(blocks.data()),
                                       blocks.size() / sizeof(std::uint32_t));
  return compression::decode(stream, unit, words, filter);
}

}  // namespace sagitta::SAGITTA_BACKEND
