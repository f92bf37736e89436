#include "scene_points.hpp"

#include <openssl/evp.h>

namespace sagitta::app {

std::string base64_of(std::span<float const> floats) {
  std::size_t const bytes = floats.size_bytes();
  std::string text((bytes + 2) / 3 * 4 + 1, 0);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<unsigned char const*>(floats.data()), static_cast<int>(bytes));
  text.resize((4 * bytes + 2) / 3);  // Without the padding.
  return text;
}

Json encoded_points(Points const& points) {
  return {{"x", encoded(points, &Point::x)},
          {"y", encoded(points, &Point::y)},
          {"z", encoded(points, &Point::z)}};
}

}  // namespace sagitta::app
