#include "algorithms/tables/aligner.hpp"

#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct AlignPoints {
  static constexpr char const* label = "sagitta::tables::align_points";
  Columns<SpacePoints> in;
  Alignment alignment;
  View<float> x;
  View<float> y;
  View<float> z;

  SAGITTA_INLINE void operator()(int i) const {
    Offset const by = alignment.at(in.x[i], in.y[i], in.z[i], in.stated_layer(i));
    x[i] = in.x[i] + by.x;
    y[i] = in.y[i] + by.y;
    z[i] = in.z[i] + by.z;
  }
};

}  // namespace

Aligner::Aligner(Stream& stream, Geometry const& geometry)
    : tables(stream), own(alignment_of(geometry, tables)) {
  for (Source const& source : sources) {
    matched[source] = alignment_of(geometry.matched[source], tables);
  }
}

Staged<SpacePoints> aligned(Stream& stream, Staged<SpacePoints> const& given,
                            Alignment const& alignment) {
  Staged<SpacePoints> moved{given.host, given.resident, {}, given.rows};
  std::size_t const size = given.resident.x.size();
  if (alignment.shifts.empty() || size == 0) {
    return moved;
  }
  moved.aligned = stream.buffer<float>(3 * size);
  auto const column = [&](std::size_t axis) {
    return View<float>(moved.aligned.data() + axis * size, size);
  };
  launch(stream, size_of(given.resident.x),
         AlignPoints{given.resident, alignment, column(0), column(1), column(2)});
  moved.resident.x = column(0);
  moved.resident.y = column(1);
  moved.resident.z = column(2);
  return moved;
}

}  // namespace sagitta::SAGITTA_BACKEND
