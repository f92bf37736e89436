#pragma once

#include "html/page.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"

// The figures of merit under their names.
namespace sagitta::app {

/// What all figures start with. Failed events are there only if any failed.
Json counts_of(std::size_t tracks, std::size_t failed_events);
Json figures_of(TruthScore const& score);
Json figures_of(ReferenceScore const& score);
/// These three are added to the others.
Json figures_of(VertexScore const& score);
Json figures_of(KaonScore const& score);
Json figures_of(ResidualScore const& score);

/// The selection and its share in words, on up to two lines; empty if the figures have none.
std::string selection_text(Json const& figures);

/// Rows of cells, each with its name first. A row without a name is a heading.
using Table = std::vector<std::vector<std::string>>;

/// The plain figures one to a row, and then a table for each kind of group.
std::vector<Table> tables_of(Json const& figures);

}  // namespace sagitta::app
