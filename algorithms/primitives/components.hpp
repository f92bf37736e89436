#pragma once

#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// An edge with a negative node is ignored.
struct Edge {
  int a;
  int b;
};

/// For each node, the lowest node that it is connected to.
Buffer<int> connected_components(Stream& stream, int nodes, Buffer<Edge> const& edges);

}  // namespace sagitta::SAGITTA_BACKEND
