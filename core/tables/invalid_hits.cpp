#include "core/tables/invalid_hits.hpp"

#include "core/support/text.hpp"

namespace sagitta {
namespace {

std::string message(std::size_t row, std::size_t event, auto const&... values) {
  return text("row ", row, " of event ", event, " (", values...,
              ") is not finite or not in the detector");
}

}  // namespace

InputError invalid_hit(TpcClusters const& hits, std::size_t index, std::size_t row,
                       std::size_t event) {
  return InputError{message(row, event, "sector ", hits.sector[index], ", row ", hits.row[index],
                            ", pad ", hits.pad[index], ", time ", hits.time[index])};
}

InputError invalid_hit(TpcDigits const& hits, std::size_t index, std::size_t row,
                       std::size_t event) {
  return InputError{message(row, event, "sector ", hits.sector[index], ", row ", hits.row[index],
                            ", pad ", hits.pad[index], ", time ", hits.time[index], ", charge ",
                            hits.charge[index])};
}

InputError duplicate_digits(std::size_t event) {
  return InputError{text("event ", event, " gives a pad and time bin twice")};
}

InputError invalid_hit(SpacePoints const& hits, std::size_t index, std::size_t row,
                       std::size_t event) {
  return InputError{message(row, event, "x ", hits.x[index], ", y ", hits.y[index], ", z ",
                            hits.z[index],
                            hits.layer.empty() ? "" : text(", layer ", hits.layer[index]))};
}

}  // namespace sagitta
