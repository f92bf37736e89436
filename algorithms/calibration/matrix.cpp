#include "algorithms/calibration/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sagitta::calibration {

double dot(std::span<double const> a, std::span<double const> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double quantile(Values values, double share) {
  auto const place =
      values.begin() + std::lround(share * static_cast<double>(std::ssize(values) - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

void Square::add_outer(double factor, std::span<double const> a, int first) {
  for (int i = 0; i < std::ssize(a); ++i) {
    double const scaled = factor * a[i];
    for (int j = 0; j < std::ssize(a); ++j) {
      (*this)(first + i, first + j) += scaled * a[j];
    }
  }
}

Values Square::times(std::span<double const> a, int first) const {
  Values product(size_);
  for (int j = 0; j < std::ssize(a); ++j) {
    auto const column = row(first + j);
    for (int i = 0; i < size_; ++i) {
      product[i] += column[i] * a[j];
    }
  }
  return product;
}

std::optional<double> Square::invert() {
  Square lower(size_);
  double logarithm = 0;
  for (int i = 0; i < size_; ++i) {
    for (int j = 0; j <= i; ++j) {
      double const rest = (*this)(i, j) - dot(lower.row(i).first(j), lower.row(j));
      if (j == i && !(rest > 0 && std::isfinite(rest))) {
        return {};
      }
      lower(i, j) = j == i ? std::sqrt(rest) : rest / lower(j, j);
    }
    logarithm += 2 * std::log(lower(i, i));
  }
  // Its rows are the columns of the inverse of `lower`.
  Square upper(size_);
  for (int j = 0; j < size_; ++j) {
    for (int i = j; i < size_; ++i) {
      double const known = dot(lower.row(i).subspan(j, i - j), upper.row(j).subspan(j));
      upper(j, i) = ((i == j ? 1 : 0) - known) / lower(i, i);
    }
  }
  for (int i = 0; i < size_; ++i) {
    for (int j = 0; j <= i; ++j) {
      (*this)(i, j) = (*this)(j, i) = dot(upper.row(i).subspan(i), upper.row(j).subspan(i));
    }
  }
  return logarithm;
}

}  // namespace sagitta::calibration
