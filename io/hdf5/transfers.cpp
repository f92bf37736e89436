#include "io/hdf5/transfers.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "io/hdf5/extents.hpp"

namespace sagitta::hdf5 {
namespace {

void require_same_file(Extents const& from) {
  if (stamp_of(from.descriptor) != from.stamp) {
    throw InputError(fmt::format("{} cannot be read: the file {}", from.label, was_changed));
  }
}

/// If the file was changed, that is given as the cause.
[[noreturn]] void fail_to_read(Extents const& from, std::string const& cause) {
  require_same_file(from);
  throw InputError(fmt::format("{} cannot be read ({})", from.label, cause));
}

void read_bytes(Extents const& from, std::uint64_t address, std::span<std::byte> into) {
  if (address > from.stamp.size || into.size() > from.stamp.size - address) {
    fail_to_read(from, "it is damaged, and has values beyond the end of the file");
  }
  while (!into.empty()) {
    ssize_t const got =
        pread(from.descriptor, into.data(), into.size(), static_cast<off_t>(address));
    if (got > 0) {
      into = into.subspan(got);
      address += got;
    } else if (got == 0 || errno != EINTR) {
      fail_to_read(from, got == 0 ? "the file ends before it" : std::strerror(errno));
    }
  }
}

/// Reads a chunk, and inflates it if it is deflated.
void read_chunk(Extents const& from, Extents::Piece const& piece, std::span<std::byte> into) {
  if (!from.is_deflated) {
    read_bytes(from, piece.address, into);
    return;
  }
  Column<std::byte> stored(piece.stored_bytes);
  read_bytes(from, piece.address, stored);
  uLongf size = into.size();
  if (uncompress(reinterpret_cast<Bytef*>(into.data()), &size,
                 reinterpret_cast<Bytef const*>(stored.data()), stored.size()) != Z_OK ||
      size != into.size()) {
    fail_to_read(from, fmt::format("the compressed chunk at byte {} is damaged", piece.address));
  }
}

/// Puts together values of `Bytes` bytes, whose parts lie `stride` apart.
template <std::size_t Bytes>
void unshuffle(std::byte const* parts, std::size_t stride, std::span<std::byte> into) {
  for (std::size_t value = 0; value < into.size() / Bytes; ++value) {
    for (std::size_t byte = 0; byte < Bytes; ++byte) {
      into[value * Bytes + byte] = parts[byte * stride + value];
    }
  }
}

/// Reads the wanted values of a piece in their stored type.
void read_values(Extents const& from, Extents::Piece const& piece, std::byte* start) {
  std::span const into(start, piece.count * from.value_bytes);
  bool const is_shuffled = from.is_shuffled && from.value_bytes > 1;
  if (!from.is_deflated && !is_shuffled) {
    read_bytes(from, piece.address + piece.skipped * from.value_bytes, into);
  } else if (!is_shuffled && into.size() == from.chunk_bytes) {
    read_chunk(from, piece, into);
  } else {
    Column<std::byte> chunk(from.chunk_bytes);
    read_chunk(from, piece, chunk);
    if (is_shuffled) {
      auto* const join = from.value_bytes == 2   ? unshuffle<2>
                         : from.value_bytes == 4 ? unshuffle<4>
                                                 : unshuffle<8>;
      join(&chunk[piece.skipped], chunk.size() / from.value_bytes, into);
    } else {
      std::memcpy(start, &chunk[piece.skipped * from.value_bytes], into.size());
    }
  }
}

void read_piece(Extents const& from, Extents::Piece const& piece) {
  std::byte* const place = from.into + piece.place * from.wanted_bytes;
  if (from.convert == nullptr) {
    read_values(from, piece, place);
  } else {
    Column<std::byte> stored(piece.count * from.value_bytes);
    read_values(from, piece, stored.data());
    from.convert(stored.data(), piece.count, place);
  }
}

}  // namespace

void Transfers::run(Workers& workers) {
  auto const all = std::exchange(all_, {});
  // A thread takes about a huge page at a time, so that two do not wait for the same one.
  constexpr std::size_t bytes_per_item = 1U << 21U;
  std::vector<std::pair<Extents const*, std::span<Extents::Piece const>>> items;
  for (auto const& extents : all) {
    std::size_t const step =
        extents->is_deflated ? 1 : bytes_per_item / extents->pieces.front().stored_bytes + 1;
    for (std::span rest(extents->pieces); !rest.empty();) {
      items.emplace_back(extents.get(), rest.first(std::min(step, rest.size())));
      rest = rest.subspan(items.back().second.size());
    }
  }
  workers.for_each(items.size(), [&](std::size_t item) {
    for (Extents::Piece const& piece : items[item].second) {
      read_piece(*items[item].first, piece);
    }
  });
  for (auto const& extents : all) {
    require_same_file(*extents);
  }
}

}  // namespace sagitta::hdf5
