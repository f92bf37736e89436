#include "algorithms/primitives/components.hpp"

#include "policies/launch.hpp"

// A union-find forest in which a parent is never above its child. The shape of the trees depends
// on timing, but their roots do not.
namespace sagitta::SAGITTA_BACKEND {
namespace {

SAGITTA_INLINE int find_root(View<int> const& parents, int node) {
  for (;;) {
    int const parent = shared_word(&parents[node]);
    if (parent == node) {
      return node;
    }
    Kokkos::atomic_fetch_min(&parents[node], shared_word(&parents[parent]));
    node = parent;
  }
}

struct PlantNodes {
  static constexpr char const* label = "sagitta::primitives::plant_nodes";
  View<int> parents;

  SAGITTA_INLINE void operator()(int node) const { parents[node] = node; }
};

struct JoinNodes {
  static constexpr char const* label = "sagitta::primitives::join_nodes";
  ConstView<Edge> edges;
  View<int> parents;

  SAGITTA_INLINE void operator()(int i) const {
    Edge edge = edges[i];
    while (edge.a >= 0 && edge.b >= 0) {
      edge = {find_root(parents, edge.a), find_root(parents, edge.b)};
      int const high = max(edge.a, edge.b);
      int const low = min(edge.a, edge.b);
      if (high == low || Kokkos::atomic_compare_exchange(&parents[high], high, low) == high) {
        return;
      }
    }
  }
};

struct LabelNodes {
  static constexpr char const* label = "sagitta::primitives::label_nodes";
  View<int> parents;

  SAGITTA_INLINE void operator()(int node) const {
    Kokkos::atomic_fetch_min(&parents[node], find_root(parents, node));
  }
};

}  // namespace

Buffer<int> connected_components(Stream& stream, int nodes, Buffer<Edge> const& edges) {
  auto parents = stream.buffer<int>(nodes);
  launch(stream, nodes, PlantNodes{parents});
  launch(stream, edges.count(), JoinNodes{edges, parents});
  launch(stream, nodes, LabelNodes{parents});
  return parents;
}

}  // namespace sagitta::SAGITTA_BACKEND
