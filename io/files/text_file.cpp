#include "io/files/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace sagitta {
namespace {

/// The text starts with its byte order mark.
std::string from_utf16(std::string text) {
  std::string plain(2 * text.size(), 0);
  char* in = text.data();
  char* out = plain.data();
  std::size_t in_left = text.size();
  std::size_t out_left = plain.size();
  iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  plain.resize(plain.size() - out_left);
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
    text = from_utf16(std::move(text));
  }
  if (text.find('\0') != std::string::npos) {
    throw ConfigError("is not a text file");
  }
  return text;
}

}  // namespace sagitta
