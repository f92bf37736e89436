#include "algorithms/fit/smoother.hpp"

#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct NoteFirstRows {
  static constexpr char const* label = "sagitta::fit::note_first_rows";
  ConstView<Keyed> order;
  ConstView<std::uint64_t> offsets;
  View<std::uint64_t> first_rows;
  SAGITTA_INLINE void operator()(int row) const { first_rows[order[row].item] = offsets[row]; }
};

}  // namespace

Residuals::Residuals(Stream& stream, Buffer<Keyed> const& order, TrackTable& table)
    : first_rows(stream.buffer<std::uint64_t>(order.size())) {
  for_each_column(
      [&]<class T>(ColumnInfo info, Buffer<T>& column, View<T>& view) {
        column = stream.filled<T>(info.width * table.hits.index.size(), 0);
        view = column.from(0);
      },
      table.track_hits, columns);
  launch(stream, order.count(), NoteFirstRows{order, table.hits.offsets, first_rows});
}

}  // namespace sagitta::SAGITTA_BACKEND
