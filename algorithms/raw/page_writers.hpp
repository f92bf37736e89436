#pragma once

#include <compare>

#include "sagitta/core/raw.hpp"

namespace sagitta {

/// A digit as an endpoint sends it.
struct CodedDigit {
  std::uint32_t time;
  std::uint8_t unit;     ///< The row within the endpoint, or the front-end card.
  std::uint8_t channel;  ///< The pad, or the card's channel.
  std::uint16_t code;
  auto operator<=>(CodedDigit const&) const = default;
};

/// Appends the pages of one endpoint, whose samples are sorted and distinct.
void write_endpoint(std::span<CodedDigit const> samples, PageFormat format, int sector,
                    int endpoint, Pages& pages);

}  // namespace sagitta
