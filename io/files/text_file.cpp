#include "io/files/text_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace sagitta {
namespace {

/// Characters beyond 16 bits, which only a comment can hold, become question marks.
std::string from_utf16(std::string_view text) {
  std::size_t const high = text.starts_with("\xFE") ? 0 : 1;
  std::string plain;
  auto const add = [&](unsigned byte) { plain.push_back(static_cast<char>(byte)); };
  for (std::size_t at = 2; at + 1 < text.size(); at += 2) {
    unsigned const code = static_cast<unsigned char>(text[at + high]) << 8U |
                          static_cast<unsigned char>(text[at + 1 - high]);
    if (code < 0x80 || (code >= 0xD800 && code < 0xE000)) {
      add(code < 0x80 ? code : '?');
      continue;
    }
    if (code >= 0x800) {
      add(0xE0U | code >> 12U);
    }
    add((code >= 0x800 ? 0x80U : 0xC0U) | (code >> 6U & 0x3FU));
    add(0x80U | (code & 0x3FU));
  }
  return plain;
}

}  // namespace

std::string read_text_file(std::filesystem::path const& path) {
  std::unique_ptr<gzFile_s, int (*)(gzFile)> const file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    throw ConfigError(fmt::format("cannot be read: {}", std::strerror(errno)));
  }
  std::string text;
  std::string piece(1U << 16U, 0);
  for (int size = 0; (size = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    text.append(piece, 0, size);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) {
    throw ConfigError(status == Z_ERRNO ? fmt::format("cannot be read: {}", std::strerror(errno))
                                        : "is gzipped, and is damaged or cut short");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    text = from_utf16(text);
  }
  if (text.find('\0') != std::string::npos) {
    throw ConfigError("is not a text file");
  }
  return text;
}

}  // namespace sagitta
