#pragma once

#include <optional>
#include <span>
#include <vector>

// Dense symmetric systems on the host, whose size is known only at run time.
namespace sagitta::calibration {

using Values = std::vector<double>;

class Square {
 public:
  Square() : Square(0) {}
  explicit Square(int size) : size_(size), values_(static_cast<std::size_t>(size) * size) {}

  [[nodiscard]] int size() const { return size_; }
  double& operator()(int i, int j) { return values_[static_cast<std::size_t>(i) * size_ + j]; }
  double operator()(int i, int j) const { return row(i)[j]; }
  [[nodiscard]] std::span<double const> row(int i) const {
    return std::span(values_).subspan(static_cast<std::size_t>(i) * size_, size_);
  }

  /// Adds factor · a aᵀ, where `a` stands for the rows from `first` on.
  void add_outer(double factor, std::span<double const> a, int first = 0);
  /// The product with a vector that is `a` from the row `first` on, and else 0.
  [[nodiscard]] Values times(std::span<double const> a, int first = 0) const;

  /// Inverts a positive matrix by Cholesky's method, and returns the logarithm of the determinant
  /// that it had; nothing if it is not positive.
  std::optional<double> invert();

 private:
  int size_;
  Values values_;
};

/// Over the length of `a`.
double dot(std::span<double const> a, std::span<double const> b);

/// The value below which a share of some values lies. There must be one at least.
double quantile(Values values, double share);

}  // namespace sagitta::calibration
