// Reading attributes.
#include <fmt/format.h>

#include <cstring>

#include "io/hdf5/open_file.hpp"

namespace sagitta::hdf5 {
namespace {

std::optional<Attribute> find_attribute(OpenFile& file, std::string const& name,
                                        std::string const& owner) {
  if (file.find(owner).kind != Place::Kind::object) {
    return std::nullopt;
  }
  Handle const object = file.open(owner);
  if (file.checked(H5Aexists(object.id(), name.c_str()), "the attribute " + name) == 0) {
    file.require_unchanged("the attribute " + name);
    return std::nullopt;
  }
  return Attribute(file, object.id(), name);
}

}  // namespace

Attribute::Attribute(OpenFile const& file, hid_t owner, std::string const& name)
    : file_(file),
      label_("the attribute " + name),
      attribute_(file.checked(H5Aopen(owner, name.c_str(), H5P_DEFAULT), label_)),
      type_(file.checked(H5Aget_type(attribute_.id()), label_)),
      space_(file.checked(H5Aget_space(attribute_.id()), label_)),
      values_(H5Sget_simple_extent_npoints(space())) {
  // A value is never much larger in memory than in the file.
  if (values_in({values_, H5Tget_size(type())}) / 2 > size_of_file(owner)) {
    file.fail(label_, "is damaged: it claims more bytes than the file has");
  }
}

void Attribute::read(hid_t type, void* into) const {
  if (values_ == 0) {
    return;
  }
  if (H5Tis_variable_str(type) > 0) {
    try {
      check_texts(attribute_.id(), type, values_,
                  [this](hid_t as, void* places) { return H5Aread(attribute_.id(), as, places); });
    } catch (InputError const& error) {
      file_.fail(label_, error.what());
    }
  }
  file_.require_unchanged(label_);
  file_.checked(H5Aread(attribute_.id(), type, into), label_);
}

std::vector<std::string> attributes_of(OpenFile const& file, hid_t owner, std::string const& name) {
  std::vector<std::string> names;
  auto const collect = [](hid_t /*owner*/, char const* attribute, H5A_info_t const* /*info*/,
                          void* all) -> herr_t {
    static_cast<std::vector<std::string>*>(all)->emplace_back(attribute);
    return 0;
  };
  std::string const label = "an attribute of " + name;
  // H5Aiterate2 crashes on a damaged attribute, where a search that visits all only fails.
  file.checked(H5Aexists(owner, " "), label);
  file.checked(H5Aiterate2(owner, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names), label);
  file.require_unchanged(label);
  return names;
}

std::vector<std::string> Reader::attributes() const {
  Reading const step = file_->reading();
  return attributes_of(*file_, file_->open("/").id(), "/");
}

bool Reader::is_text(std::string const& attribute, std::string const& owner) const {
  Reading const step = file_->reading();
  auto const held = find_attribute(*file_, attribute, owner);
  return held && H5Tget_class(held->type()) == H5T_STRING;
}

std::optional<std::string> Reader::text(std::string const& attribute,
                                        std::string const& owner) const {
  Reading const step = file_->reading();
  auto const held = find_attribute(*file_, attribute, owner);
  if (!held) {
    return std::nullopt;
  }
  if (H5Tget_class(held->type()) != H5T_STRING || held->values() != 1) {
    fail(fmt::format("the attribute {} must be one string", attribute));
  }
  std::string value;
  if (H5Tis_variable_str(held->type()) > 0) {
    char* letters = nullptr;
    held->read(held->type(), static_cast<void*>(&letters));
    value = letters != nullptr ? letters : "";
    H5free_memory(letters);
  } else {
    value.resize(H5Tget_size(held->type()));
    held->read(held->type(), value.data());
    value.resize(std::strlen(value.c_str()));
  }
  value.erase(value.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
  return value;
}

std::optional<double> Reader::number(std::string const& attribute, std::string const& owner) const {
  Reading const step = file_->reading();
  auto const held = find_attribute(*file_, attribute, owner);
  if (!held) {
    return std::nullopt;
  }
  if (held->values() != 1 || !is_number(held->type())) {
    fail(fmt::format("the attribute {} must be one number", attribute));
  }
  double value = 0;
  held->read(H5T_NATIVE_DOUBLE, &value);
  return value;
}

std::vector<double> Reader::numbers(std::string const& attribute, std::string const& owner) const {
  Reading const step = file_->reading();
  auto const held = find_attribute(*file_, attribute, owner);
  if (!held || held->values() == 0) {
    return {};
  }
  if (!is_number(held->type())) {
    fail(fmt::format("the attribute {} of {} must hold numbers", attribute, owner));
  }
  std::vector<double> values(held->values());
  held->read(H5T_NATIVE_DOUBLE, values.data());
  return values;
}

}  // namespace sagitta::hdf5
