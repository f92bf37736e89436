#include "io/files/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

namespace sagitta {
namespace {

class TextFile {
 public:
  explicit TextFile(std::filesystem::path const& path)
      : file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) {
      throw ConfigError(fmt::format("cannot be read: {}", std::strerror(errno)));
    }
  }

  std::string next_lines() {
    while (read_more()) {
      // A last '\r' may be half of a line's end.
      if (std::size_t const end = std::string_view(text_)
                                      .substr(0, text_.size() - (text_.ends_with('\r') ? 1 : 0))
                                      .find_last_of("\r\n");
          end != std::string::npos) {
        std::string lines = std::exchange(text_, text_.substr(end + 1));
        lines.resize(end + 1);
        return lines;
      }
    }
    return std::exchange(text_, {});
  }

 private:
  /// Tells whether the file may have still more.
  bool read_more() {
    constexpr int piece_size = 1 << 20;
    std::string piece(piece_size, 0);
    int const size = gzread(file_.get(), piece.data(), piece_size);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status != Z_OK) {
      throw ConfigError(status == Z_ERRNO ? fmt::format("cannot be read: {}", std::strerror(errno))
                                          : "is gzipped, and is damaged or cut short");
    }
    piece.resize(size);
    if (std::exchange(is_at_start_, false) &&
        (piece.starts_with("\xFF\xFE") || piece.starts_with("\xFE\xFF"))) {
      from_utf16_.reset(iconv_open("UTF-8//IGNORE", "UTF-16"));
    }
    if (from_utf16_) {
      piece = converted(piece);
    }
    if (piece.find('\0') != std::string::npos) {
      throw ConfigError("is not a text file");
    }
    text_ += piece;
    return size == piece_size;
  }

  std::string converted(std::string const& piece) {
    unconverted_ += piece;
    std::string plain(2 * unconverted_.size(), 0);
    char* in = unconverted_.data();
    char* out = plain.data();
    std::size_t in_left = unconverted_.size();
    std::size_t out_left = plain.size();
    iconv(from_utf16_.get(), &in, &in_left, &out, &out_left);
    unconverted_.erase(0, unconverted_.size() - in_left);
    plain.resize(plain.size() - out_left);
    return plain;
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> from_utf16_{nullptr,
                                                                                iconv_close};
  bool is_at_start_ = true;
  std::string unconverted_;  ///< The half of a letter that a piece ended with.
  std::string text_;         ///< Read, and not yet handed out.
};

}  // namespace

TextPieces open_text_file(std::filesystem::path const& path) {
  return [file = std::make_shared<TextFile>(path)] { return file->next_lines(); };
}

std::string read_text_file(std::filesystem::path const& path) {
  TextFile file(path);
  std::string text;
  for (std::string lines; !(lines = file.next_lines()).empty();) {
    text += lines;
  }
  return text;
}

}  // namespace sagitta
