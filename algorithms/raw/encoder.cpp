// From digits to the sorted samples of each endpoint.
#include <algorithm>
#include <cmath>

#include "algorithms/raw/page_writers.hpp"
#include "algorithms/tables/batches.hpp"
#include "core/formats/page_format.hpp"
#include "core/geometry/chamber.hpp"
#include "core/tables/invalid_hits.hpp"
#include "sagitta/algorithms/unpacker.hpp"

namespace sagitta {
namespace {

/// Where a pad's samples go.
struct Address {
  int endpoint = -1;
  std::uint8_t unit = 0;
  std::uint8_t channel = 0;
};

class Encoder {
 public:
  Encoder(TpcGeometry const& geometry, PageFormat format, std::span<PadChannel const> channels,
          bool strict)
      : geometry_(geometry),
        table_(geometry),
        chamber_(table_.view()),
        format_(format),
        strict_(strict),
        addresses_(chamber_.pads_per_plane),
        samples_(static_cast<std::size_t>(chamber_.plane_count) * page::endpoints) {
    if (format >= PageFormat::link) {
      address_by_card(channels);
    } else {
      address_by_row();
    }
  }

  void encode(Batch<TpcDigits> const& event, Pages& pages) {
    for (std::size_t i = 0; i < event.hits.sector.size(); ++i) {
      add(event, i);
    }
    for (int source = 0; source < std::ssize(samples_); ++source) {
      std::vector<CodedDigit>& samples = samples_[source];
      drop_duplicates(samples, event.first_event);
      write_endpoint(samples, format_, source / page::endpoints, source % page::endpoints, pages);
      samples.clear();
    }
    pages.offsets.push_back(pages.sector.size());
  }

  [[nodiscard]] EncodingLosses const& losses() const { return losses_; }

 private:
  void address_by_row() {
    for (int row = 0; row < chamber_.row_count; ++row) {
      int const endpoint = page::endpoint_of_row(row);
      for (int pad = 0; pad < chamber_.rows[row].pads; ++pad) {
        addresses_[chamber_.pad_number(0, row, pad)] = {
            endpoint, static_cast<std::uint8_t>(row - page::first_row.at(endpoint)),
            static_cast<std::uint8_t>(pad)};
      }
    }
  }

  void address_by_card(std::span<PadChannel const> channels) {
    if (channels.empty()) {
      throw ConfigError("link-based pages need a channel map");
    }
    page::check_channels(channels, geometry_);
    for (PadChannel const& at : channels) {
      addresses_[chamber_.pad_number(0, at.row, at.pad)] = {page::endpoint_of(at),
                                                            static_cast<std::uint8_t>(at.fec),
                                                            static_cast<std::uint8_t>(at.channel)};
    }
  }

  void add(Batch<TpcDigits> const& event, std::size_t i) {
    TpcDigits const& d = event.hits;
    bool const valid =
        chamber_.is_valid_digit(d.sector[i], d.row[i], d.pad[i], d.time[i], d.charge[i]) &&
        d.time[i] < page::time_limit;
    Address const to = valid ? addresses_[chamber_.pad_number(0, d.row[i], d.pad[i])] : Address{};
    if (to.endpoint < 0) {
      if (strict_) {
        throw invalid_hit(d, i, i, event.first_event);
      }
      ++losses_.rejected;
      return;
    }
    bool const whole = format_ == PageFormat::row10;
    double const code = std::floor((whole ? 1.0 : 4.0) * d.charge[i] + 0.5);
    double const held = std::clamp(code, 0.0, whole ? 1023.0 : 4095.0);
    if (held != code && strict_) {
      throw InputError(text("row ", i, " of event ", event.first_event, " has the charge ",
                            d.charge[i], ", but the format holds 0 to ", whole ? 1023 : 1023.75));
    }
    losses_.clamped += held != code ? 1 : 0;
    samples_[d.sector[i] * page::endpoints + to.endpoint].push_back(
        {d.time[i], to.unit, to.channel, static_cast<std::uint16_t>(held)});
  }

  /// Sorts them, and keeps the largest of each pad and time bin.
  void drop_duplicates(std::vector<CodedDigit>& samples, std::size_t event) {
    auto const place = [](CodedDigit const& s) {
      return std::uint64_t{s.time} << 16U | s.unit << 8U | s.channel;
    };
    std::ranges::sort(samples, {},
                      [&](CodedDigit const& s) { return place(s) << 16U | (0xFFFFU - s.code); });
    auto const again =
        std::unique(samples.begin(), samples.end(),
                    [&](auto const& a, auto const& b) { return place(a) == place(b); });
    if (again != samples.end() && strict_) {
      throw duplicate_digits(event);
    }
    losses_.duplicates += samples.end() - again;
    samples.erase(again, samples.end());
  }

  TpcGeometry const& geometry_;
  ChamberTable table_;
  Chamber chamber_;
  PageFormat format_;
  bool strict_;
  std::vector<Address> addresses_;
  std::vector<std::vector<CodedDigit>> samples_;  ///< By sector and endpoint.
  EncodingLosses losses_;
};

}  // namespace

EncodingLosses encode_pages(TpcDigits const& digits, TpcGeometry const& geometry, PageFormat format,
                            std::span<PadChannel const> channels, Pages& pages, bool strict,
                            std::size_t first_event) {
  clear_table(pages);
  pages.first_orbit.clear();
  page::check_fits(geometry);
  check_range("the page format", static_cast<int>(format), 1,
              static_cast<int>(PageFormat::dense10));
  Checked const checked(digits, first_event);
  Encoder encoder(geometry, format, channels, strict);
  try {
    for (Batch<TpcDigits> const& event : cut_into_batches(checked.all(), 0, 1)) {
      encoder.encode(event, pages);
    }
  } catch (...) {
    clear_table(pages);
    throw;
  }
  return encoder.losses();
}

}  // namespace sagitta
