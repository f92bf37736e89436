#include "algorithms/tables/lines.hpp"

#include <future>

#include "algorithms/tables/row_blocks.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct SpreadLines {
  static constexpr char const* label = "sagitta::stream::spread_lines";
  ConstView<std::uint32_t> lines;  ///< By block.
  Columns<TpcClusters> on_host;
  View<std::uint16_t> sector;
  View<std::uint16_t> row;

  SAGITTA_INLINE void operator()(int i) const {
    std::uint32_t const shared = lines[i / block_rows];
    std::uint32_t const line = shared == mixed_lines ? line_at(on_host, i) : shared;
    sector[i] = sector_of(line);
    row[i] = pad_row_of(line);
  }
};

template <class T>
View<T> writable(ConstView<T> const& copy) {
  return View<T>(const_cast<T*>(copy.data()), copy.size());
}

}  // namespace

void LineStager::find_lines(TpcClusters const& clusters, std::atomic<bool> const& is_late) {
  constexpr std::size_t stretch = 1024;
  workers_.for_stretches(lines_.size(), stretch, [&](std::size_t block, std::size_t end) {
    for (bool const looks = !is_late; block < end; ++block) {
      lines_[block] = looks ? line_of_block(clusters, block) : mixed_lines;
    }
  });
}

Staged<TpcClusters> LineStager::stage(Stream& stream, TpcClusters const& clusters) {
  auto const on_host = in_place(stream, {.sector = clusters.sector, .row = clusters.row});
  if (!on_host) {
    return SAGITTA_BACKEND::stage(stream, clusters);
  }
  std::vector<Copy> copies;
  Staged<TpcClusters> staged = stage_later(stream, clusters, copies);
  Columns<TpcClusters> const& to = staged.resident;
  std::erase_if(copies, [&](Copy const& copy) {
    return copy.to == to.sector.data() || copy.to == to.row.data();
  });

  lines_.clear();
  resize_with_room(lines_, (clusters.row.size() + block_rows - 1) / block_rows);
  stream.expect_column(lines_.data());
  std::atomic<bool> is_late = false;
  auto found = std::async(std::launch::async, [&] { find_lines(clusters, is_late); });
  stream.copy_in(copies);
  is_late = on_device;  // A GPU does not wait for a host that is slower than its bus.
  found.get();
  auto const lines = stream.upload<std::uint32_t>(lines_);
  launch(stream, size_of(to.row),
         SpreadLines{lines, *on_host, writable(to.sector), writable(to.row)});
  return staged;
}

}  // namespace sagitta::SAGITTA_BACKEND
