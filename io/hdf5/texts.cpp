// Checks the heap in which a file keeps texts of variable length. Its layout is in section III.E of
// the HDF5 File Format Specification: collections of numbered objects.
#include <unistd.h>

#include <map>
#include <mutex>

#include "io/hdf5/storage.hpp"

namespace sagitta::hdf5 {
namespace {

constexpr char const* tag = "sagitta: the place of a text";

/// A conversion from texts to their places in the heap, which is what the file holds of them.
herr_t keep_places(hid_t from, hid_t to, H5T_cdata_t* step, std::size_t /*count*/,
                   std::size_t /*stride*/, std::size_t /*background_stride*/, void* /*values*/,
                   void* /*background*/, hid_t /*transfer*/) {
  if (step->command != H5T_CONV_INIT) {
    return 0;
  }
  char* const found = H5Tget_tag(to);
  bool const is_ours = found != nullptr && std::string_view(found) == tag;
  H5free_memory(found);
  return is_ours && H5Tget_size(from) == H5Tget_size(to) ? 0 : -1;
}

/// A little-endian number.
std::uint64_t number_at(std::string_view bytes, std::size_t at, std::size_t size) {
  std::uint64_t number = 0;
  for (std::size_t i = size; i-- > 0;) {
    number = number << 8U | static_cast<std::uint8_t>(bytes[at + i]);
  }
  return number;
}

void require(bool is_sound) {
  if (!is_sound) {
    throw InputError("has a text whose place in the file is damaged");
  }
}

class Heap {
 public:
  explicit Heap(hid_t object) : file_(H5Iget_file_id(object)), file_bytes_(size_of_file(object)) {
    Handle const creation(H5Fget_create_plist(file_.id()));
    H5Pget_sizes(creation.id(), &address_bytes_, &size_bytes_);
    H5Pget_userblock(creation.id(), &base_);
  }

  /// A place is a text's length, the address of its collection and its number there.
  [[nodiscard]] std::size_t place_bytes() const { return 4 + address_bytes_ + 4; }

  void check(std::string_view place) {
    std::uint64_t const address = number_at(place, 4, address_bytes_);
    if (address == 0) {  // No text.
      require(number_at(place, 0, 4) == 0);
      return;
    }
    if (!collections_.contains(address)) {
      collections_[address] = sizes_in(address);
    }
    Sizes const& sizes = collections_[address];
    auto const object = sizes.find(number_at(place, 4 + address_bytes_, 4));
    require(object != sizes.end() && object->second == number_at(place, 0, 4));
  }

 private:
  using Sizes = std::map<std::uint64_t, std::uint64_t>;

  static std::uint64_t padded(std::uint64_t bytes) { return (bytes + 7) / 8 * 8; }

  [[nodiscard]] std::string read(std::uint64_t address, std::uint64_t size) const {
    require(address <= file_bytes_ && size <= file_bytes_);
    std::string bytes(size, 0);
    require(pread(descriptor_of(file_.id()), bytes.data(), size,
                  static_cast<off_t>(base_ + address)) == std::ssize(bytes));
    return bytes;
  }

  /// The sizes of a collection's objects, by their numbers.
  [[nodiscard]] Sizes sizes_in(std::uint64_t address) const {
    // The collection and each object start with 8 bytes and a size.
    std::uint64_t const head = padded(8 + size_bytes_);
    std::string const bytes = read(address, number_at(read(address, head), 8, size_bytes_));
    require(bytes.starts_with("GCOL"));
    Sizes sizes;
    for (std::uint64_t at = head; at + head <= bytes.size();) {
      std::uint64_t const number = number_at(bytes, at, 2);
      std::uint64_t const size = number_at(bytes, at + 8, size_bytes_);
      if (number == 0) {  // The free space.
        require(size == bytes.size() - at);
        break;
      }
      require(size <= bytes.size() - at - head && sizes.emplace(number, size).second);
      at += head + padded(size);
    }
    return sizes;
  }

  Handle file_;
  std::uint64_t file_bytes_;
  std::size_t address_bytes_ = 0;
  std::size_t size_bytes_ = 0;
  hsize_t base_ = 0;
  std::map<std::uint64_t, Sizes> collections_;
};

}  // namespace

void check_texts(hid_t object, hid_t type, std::uint64_t count,
                 std::function<herr_t(hid_t, void*)> const& read) {
  static std::mutex mutex;
  require(H5Tget_size(Handle(H5Tget_super(type)).id()) == 1);  // Of a letter.
  Heap heap(object);
  std::size_t const each = heap.place_bytes();
  std::string places(count * each, 0);
  Handle const place(H5Tcreate(H5T_OPAQUE, each));
  H5Tset_tag(place.id(), tag);
  {
    std::scoped_lock const lock(mutex);
    H5Tregister(H5T_PERS_SOFT, tag, type, place.id(), keep_places);
    herr_t const status = read(place.id(), places.data());
    H5Tunregister(H5T_PERS_SOFT, tag, H5I_INVALID_HID, H5I_INVALID_HID, keep_places);
    require(status >= 0);
  }
  for (std::size_t at = 0; at < places.size(); at += each) {
    heap.check(std::string_view(places).substr(at, each));
  }
}

}  // namespace sagitta::hdf5
