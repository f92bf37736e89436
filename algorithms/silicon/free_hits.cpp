// The hits that no track has, as a table of their own. Searches among them are so much the shorter.
#include "algorithms/silicon/hits.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

struct NumberFreeHits {
  static constexpr char const* label = "sagitta::pixel::number_free_hits";
  using value_type = int;
  ConstView<float> r;
  int count;
  View<int> free_before;  ///< Of each hit, and of the end.

  SAGITTA_INLINE void operator()(int hit, int& sum, bool is_final) const {
    if (is_final) {
      free_before[hit] = sum;
    }
    sum += hit < count && is_free(r[hit]) ? 1 : 0;
  }
};

struct CopyFreeHits {
  static constexpr char const* label = "sagitta::pixel::copy_free_hits";
  HitsView all;
  ConstView<int> free_before;
  HitsView free;
  View<int> origins;

  SAGITTA_INLINE void operator()(int hit) const {
    if (int const place = free_before[hit]; free_before[hit + 1] > place) {
      free.phi[place] = all.phi[hit];
      free.r[place] = all.r[hit];
      free.z[place] = all.z[hit];
      free.detail[place] = all.detail[hit];
      origins[place] = hit;
    }
  }
};

struct CountFreeHits {
  static constexpr char const* label = "sagitta::pixel::count_free_hits";
  HitsView free;
  std::span<Sensor const> layers;
  Counting counting;

  SAGITTA_INLINE void operator()(Range todo) const {
    while (todo.size() > 0) {
      Range const part = free.take_line(todo);
      int const layer = free.layer_of(part.begin);
      free.count_in_bands(part, free.event_of(part.begin), layer, layers[layer], counting);
    }
  }
};

}  // namespace

FreeHits free_hits_of(Stream& stream, Hits const& all, Model const& model) {
  auto const free_before = stream.buffer<int>(all.count + 1);
  int const count =
      launch_scan(stream, all.count + 1, NumberFreeHits{all.r, all.count, free_before});
  FreeHits made{{.view = all.view,
                 .count = count,
                 .events = all.events,
                 .phi = stream.buffer<float>(count + overread),
                 .r = stream.buffer<float>(count + overread),
                 .z = stream.buffer<float>(count + overread),
                 .detail = stream.buffer<HitDetail>(count),
                 .grid = {},
                 .band_counts = stream.filled<int>(all.band_counts.size(), 0),
                 .event_sizes = all.event_sizes},
                stream.buffer<int>(count)};
  Hits& free = made.hits;
  free.grid.offsets = stream.buffer<int>(all.grid.offsets.size());
  free.view.phi = free.phi.from(0);
  free.view.r = free.r.from(0);
  free.view.z = free.z.from(0);
  free.view.detail = free.detail.from(0);
  free.view.grid.offsets = free.grid.offsets.from(0);
  free.view.band_counts = free.band_counts.from(0);
  free.view.sources = {};
  free.view.turned = {};
  launch(stream, free.grid.offsets.count(),
         Gather<int>{free_before, all.grid.offsets, free.grid.offsets});
  launch(stream, all.count, CopyFreeHits{all.view, free_before, free.view, made.origins});
  launch(stream, count, CountFreeHits{free.view, model.layers, {}});
  return made;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
