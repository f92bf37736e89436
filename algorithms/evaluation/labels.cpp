// The truth of clusters that were found in digits.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta {

Column<std::int32_t> nearest_labels(Clusters const& found, Clusters const& known,
                                    Truth const& truth) {
  constexpr float reach = 1.5F;
  Column<std::int32_t> labels(found.size(), 0);
  auto const place = [&](std::size_t i) {
    return std::tuple(known.sector[i], known.row[i], known.time[i]);
  };
  for (std::size_t event = 0; event < found.events(); ++event) {
    std::vector<std::size_t> order(known.offsets[event + 1] - known.offsets[event]);
    std::iota(order.begin(), order.end(), known.offsets[event]);
    std::erase_if(order, [&](std::size_t i) { return std::isnan(known.time[i]); });
    std::ranges::sort(order, {}, place);
    for (std::size_t i = found.offsets[event]; i < found.offsets[event + 1]; ++i) {
      auto const bound = [&](float shift) {
        return std::tuple(found.sector[i], found.row[i], found.time[i] + shift);
      };
      float least = reach;
      for (auto j = std::ranges::lower_bound(order, bound(-reach), {}, place);
           j != order.end() && place(*j) < bound(reach); ++j) {
        if (float const distance =
                std::hypot(known.pad[*j] - found.pad[i], known.time[*j] - found.time[i]);
            distance < least) {
          least = distance;
          labels[i] = truth.hit_particle[*j];
        }
      }
    }
  }
  return labels;
}

}  // namespace sagitta
