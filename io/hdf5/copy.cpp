// Copies groups, data sets and attributes into a new file. H5Ocopy would not do: it crashes on
// damaged input and on a full disk, copies rows that are not there, leaves the copy dependent on
// the files of links and sources, and keeps a structure without checksums.
#include <fmt/format.h>

#include <algorithm>

#include "io/hdf5/open_file.hpp"

namespace sagitta::hdf5 {
namespace {

/// Room for values of any type. It frees what HDF5 allocates for those of variable length.
class Values {
 public:
  Values(hid_t type, hid_t space)
      : type_(type), space_(space), bytes_(H5Tget_size(type) * H5Sget_select_npoints(space)) {}
  Values(Values const&) = delete;
  Values& operator=(Values const&) = delete;
  ~Values() {
    if (!bytes_.empty() && has_variable_length(type_)) {
#if H5_VERSION_GE(1, 12, 0)
      H5Treclaim(type_, space_, H5P_DEFAULT, data());
#else
      H5Dvlen_reclaim(type_, space_, H5P_DEFAULT, data());
#endif
    }
  }

  void* data() { return bytes_.data(); }

 private:
  hid_t type_;
  hid_t space_;
  std::vector<std::byte> bytes_;
};

/// References are addresses in the old file. Their copies are left null.
bool has_references(hid_t type) { return H5Tdetect_class(type, H5T_REFERENCE) > 0; }

/// PyTables, and so pandas, leaves the chunks of a table's index unwritten until it needs them.
bool is_sparse(std::string const& name) { return name.find("/_i_") != std::string::npos; }

/// What is the same for two names of one object.
std::string identity_of(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  H5Oget_info3(object, &info, H5O_INFO_BASIC);
  auto const& address = info.token;
#else
  H5O_info_t info{};
  H5Oget_info2(object, &info, H5O_INFO_BASIC);
  auto const& address = info.addr;
#endif
  return std::string(reinterpret_cast<char const*>(&address), sizeof address) +
         file_of(object).string();
}

class Copier {
 public:
  Copier(OpenFile& from, hid_t to) : step_(from.reading()), from_(from), to_(to) {}

  void copy(std::string const& name) {
    Reading const step = from_.reading();
    Handle const source = from_.open(name);
    if (auto const [first, is_new] = copied_.emplace(identity_of(source.id()), name); !is_new) {
      made(H5Lcreate_hard(to_, first->second.c_str(), to_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT),
           name);
    } else if (H5Iget_type(source.id()) == H5I_GROUP) {
      copy_group(source.id(), name);
    } else if (H5Iget_type(source.id()) == H5I_DATASET) {
      copy_data_set(source.id(), name);
    } else {
      Handle const type(from_.checked(H5Tcopy(source.id()), name));
      Handle const creation(H5Pcreate(H5P_DATATYPE_CREATE));
      H5Pset_obj_track_times(creation.id(), false);
      made(H5Tcommit2(to_, name.c_str(), type.id(), H5P_DEFAULT, creation.id(), H5P_DEFAULT), name);
      copy_attributes(source.id(), type.id(), name);
    }
  }

  void copy_attributes(hid_t source, hid_t target, std::string const& owner) {
    for (std::string const& name : attributes_of(from_, source, owner)) {
      Reading const step = from_.reading();
      std::string const label = fmt::format("the attribute {} of {}", name, owner);
      Attribute const attribute(from_, source, name);
      Handle const type(from_.checked(H5Tcopy(attribute.type()), label));
      Values values(type.id(), attribute.space());
      if (!has_references(type.id())) {
        attribute.read(type.id(), values.data());
      }
      Handle const copy(made(
          H5Acreate2(target, name.c_str(), type.id(), attribute.space(), H5P_DEFAULT, H5P_DEFAULT),
          label));
      if (attribute.values() > 0) {
        made(H5Awrite(copy.id(), type.id(), values.data()), label);
      }
    }
  }

 private:
  /// A copy fails by the disk's fault, or else because what it was given makes no sense.
  template <class Result>
  // NOLINTNEXTLINE(modernize-use-nodiscard): a status is only checked
  Result made(Result result, std::string const& name) const {
    if (result < 0) {
      Failure const failure = last_failure();
      if (failure.is_systems) {
        throw MachineError(fmt::format("cannot write {}: {}", name, failure.cause));
      }
      from_.fail(name, fmt::format("is damaged, or cannot be copied ({})", failure.cause));
    }
    return result;
  }

  void copy_group(hid_t source, std::string const& name) {
    Handle const group(
        made(H5Gcreate2(to_, name.c_str(), H5P_DEFAULT, group_creation().id(), H5P_DEFAULT), name));
    copy_attributes(source, group.id(), name);
    bool const is_linked = file_of(source) != file_of(from_.id());
    for (std::string const& member : from_.links(source, name)) {
      std::string const path = fmt::format("{}/{}", name, member);
      H5L_info_t link{};
      from_.checked(H5Lget_info(source, member.c_str(), &link, H5P_DEFAULT), path);
      if (link.type != H5L_TYPE_SOFT || is_linked) {
        copy(path);
        continue;
      }
      from_.open(path);
      std::string target(link.u.val_size, 0);
      H5Lget_val(source, member.c_str(), target.data(), target.size(), H5P_DEFAULT);
      made(H5Lcreate_soft(target.c_str(), to_, path.c_str(), H5P_DEFAULT, H5P_DEFAULT), path);
    }
  }

  void copy_data_set(hid_t source, std::string const& name) {
    Handle const type(from_.checked(H5Tcopy(Handle(H5Dget_type(source)).id()), name));
    Handle space(H5Dget_space(source));
    Handle layout(H5Dget_create_plist(source));
    Shape const shape = shape_of(space.id());
    bool const is_chunked = H5Pget_layout(layout.id()) == H5D_CHUNKED;
    if (!is_chunked || !is_sparse(name)) {
      from_.require_stored(source, name);
    }
    if (is_chunked) {
      allow_missing_filters(layout.id());
    } else {
      layout = Handle(H5Pcreate(H5P_DATASET_CREATE));
      if (!shape.empty()) {
        H5Sset_extent_simple(space.id(), static_cast<int>(shape.size()), shape.data(), nullptr);
      }
    }
    H5Pset_obj_track_times(layout.id(), false);
    if (has_references(type.id())) {
      H5Pset_alloc_time(layout.id(), H5D_ALLOC_TIME_EARLY);
    }
    Handle copy(made(
        H5Dcreate2(to_, name.c_str(), type.id(), space.id(), H5P_DEFAULT, layout.id(), H5P_DEFAULT),
        name));
    copy_attributes(source, copy.id(), name);
    if (H5Sget_simple_extent_npoints(space.id()) != 0 && !has_references(type.id())) {
      if (is_chunked && !has_variable_length(type.id())) {
        Shape chunk(shape.size());
        H5Pget_chunk(layout.id(), static_cast<int>(chunk.size()), chunk.data());
        copy_chunks(source, copy.id(), name, shape, chunk);
      } else {
        copy_values(source, copy.id(), name, shape, type.id());
      }
    }
    made(H5Dclose(copy.release()), name);
  }

  /// Chunks are copied as they are stored, so their filters need not be at hand.
  static void allow_missing_filters(hid_t layout) {
    for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
      std::vector<unsigned> values(256);
      std::size_t count = values.size();
      unsigned flags = 0;
      H5Z_filter_t const filter =
          H5Pget_filter2(layout, i, &flags, &count, values.data(), 0, nullptr, nullptr);
      if (H5Zfilter_avail(filter) <= 0 && count <= values.size()) {
        H5Pmodify_filter(layout, filter, flags | H5Z_FLAG_OPTIONAL, count, values.data());
      }
    }
  }

  void copy_chunks(hid_t source, hid_t target, std::string const& name, Shape const& shape,
                   Shape const& chunk) {
    Column<std::uint8_t> bytes;
    Box const all = all_of(shape);
    Shape corner = all.start;
    do {
      Reading const step = from_.reading();
      hsize_t size = 0;
      herr_t const status = H5Dget_chunk_storage_size(source, corner.data(), &size);
      if (is_sparse(name) && (status < 0 || size == 0)) {
        continue;
      }
      from_.checked(status, name);
      bytes.resize(size);
      std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
      auto* const read_chunk = H5Dread_chunk1;
#else
      auto* const read_chunk = H5Dread_chunk;
#endif
      from_.checked(read_chunk(source, H5P_DEFAULT, corner.data(), &skipped_filters, bytes.data()),
                    name);
      made(H5Dwrite_chunk(target, H5P_DEFAULT, skipped_filters, corner.data(), size, bytes.data()),
           name);
    } while (next_chunk(corner, chunk, all));
    from_.require_unchanged(name);
  }

  void copy_values(hid_t source, hid_t target, std::string const& name, Shape const& shape,
                   hid_t type) {
    // Pieces of at most this many bytes, or else of one value.
    constexpr std::uint64_t most_bytes = 1U << 24U;
    Shape piece = shape;
    std::uint64_t room = most_bytes / H5Tget_size(type);
    for (std::size_t axis = shape.size(); axis-- > 0; room /= piece[axis]) {
      piece[axis] = std::clamp<hsize_t>(room, 1, shape[axis]);
    }
    Box const all = all_of(shape);
    Box box = all;
    do {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        box.count[axis] = std::min(piece[axis], shape[axis] - box.start[axis]);
      }
      auto const [in_memory, in_file] = spaces_for(target, box);
      Values values(type, in_memory.id());
      from_.read(source, name, box, type, H5P_DEFAULT, values.data());
      made(H5Dwrite(target, type, in_memory.id(), in_file.id(), H5P_DEFAULT, values.data()), name);
    } while (next_chunk(box.start, piece, all));
  }

  Reading step_;
  OpenFile& from_;
  hid_t to_;
  std::map<std::string, std::string> copied_;
};

}  // namespace

void Writer::copy(Reader const& from, std::string const& name) {
  Copier(*from.file_, file_.id()).copy(name.starts_with('/') ? name : "/" + name);
}

void Writer::copy_attributes(Reader const& from) {
  Copier copier(*from.file_, file_.id());
  for (std::string const& name : from.attributes()) {
    remove(name);
  }
  copier.copy_attributes(from.file_->open("/").id(), file_.id(), "/");
}

void Writer::copy_event_ids(Reader const& from) {
  Reading const step = from.file_->reading();
  if (from.file_->find("/events/id").kind != Place::Kind::ids) {
    return;
  }
  OpenFile::Ids const& ids = from.file_->ids;
  NumberType const type{false, ids.is_signed, sizeof(std::uint64_t)};
  append({"/events/id", ids.values.size(), 1, type, ids.values.data()}, false);
}

}  // namespace sagitta::hdf5
