// A table that is one compound data set, as NumPy stores an array of records. Its fields are its
// columns. It has no room for offsets, so its events are, in this order of preference: the data set
// TABLE_offsets, its attribute `offsets`, the runs of equal values in its field `event`, or one.
#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "io/hdf5/open_file.hpp"

namespace sagitta::hdf5 {
namespace {

constexpr char const* event_names = "(i_?)?(event|evt)(_?(id|no|nr|num|number|index))?";
constexpr char const* run_names = "run(_?(id|no|nr|num|number))?";
/// Names that may or may not mean the event.
constexpr char const* doubtful_names =
    ".*(event|evt).*|(ev|entry|(time_?)?frame|tf|run)(_?(id|no|nr|num|number))?";

/// The first field whose name fits; else an empty one.
std::string field_like(hid_t data, char const* pattern) {
  std::regex const form(pattern, std::regex::icase);
  for (std::string const& field : fields_of(data)) {
    if (std::regex_match(field, form)) {
      return field;
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> fields_of(hid_t object) {
  Handle const type(H5Iget_type(object) == H5I_DATASET ? H5Dget_type(object) : H5I_INVALID_HID);
  std::vector<std::string> fields;
  for (int i = 0; H5Tget_class(type.id()) == H5T_COMPOUND && i < H5Tget_nmembers(type.id()); ++i) {
    char* const name = H5Tget_member_name(type.id(), i);
    fields.emplace_back(name != nullptr ? name : "");
    H5free_memory(name);
  }
  return fields;
}

Handle one_field(std::string const& field, hid_t type) {
  Handle record(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)));
  H5Tinsert(record.id(), field.c_str(), 0, type);
  return record;
}

Place OpenFile::look_in_table(hid_t data, std::string const& table, std::string const& member) {
  std::vector<std::string> const fields = fields_of(data);
  if (std::ranges::find(fields, member) != fields.end()) {
    return {Place::Kind::field, table, member};
  }
  if (fields.empty() || member != "offsets") {
    return {};
  }
  if (Place const& beside = find(table + "_offsets"); beside.kind != Place::Kind::nothing) {
    return beside;
  }
  if (H5Aexists(data, "offsets") > 0 || !field_like(data, event_names).empty()) {
    return {Place::Kind::offsets, table};
  }
  if (std::string const field = field_like(data, doubtful_names); !field.empty()) {
    fail(table,
         fmt::format("has the field {}, which may tell its events apart; call that field "
                     "'event', or give the first row of each event and the end in {}_offsets",
                     field, table));
  }
  return {};
}

OpenFile::Ids OpenFile::read_ids(std::string const& table, std::string const& field) {
  Handle const data = open(table);
  Handle type(H5Dget_type(data.id()));
  if (!field.empty()) {
    type = Handle(H5Tget_member_type(type.id(), H5Tget_member_index(type.id(), field.c_str())));
  }
  if (!is_number(type.id())) {
    fail(field.empty() ? table : table + "/" + field, "must hold one number in each row");
  }
  require_stored(data.id(), table);
  Shape const shape = shape_of(Handle(H5Dget_space(data.id())).id());
  Ids found{table, H5Tget_sign(type.id()) != H5T_SGN_NONE, Column<std::uint64_t>(values_in(shape))};
  hid_t const number = found.is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  if (!found.values.empty()) {
    read(data.id(), table, all_of(shape), field.empty() ? number : one_field(field, number).id(),
         H5P_DEFAULT, found.values.data());
  }
  return found;
}

Column<std::uint64_t> OpenFile::offsets_by_ids(hid_t data, std::string const& table) {
  std::string const field = field_like(data, event_names);
  std::string const run_field = field_like(data, run_names);
  Ids const rows = read_ids(table, field);
  Column<std::uint64_t> const runs =
      run_field.empty() ? Column<std::uint64_t>() : read_ids(table, run_field).values;
  auto const key = [&](std::size_t row) {
    return std::pair(runs.empty() ? 0 : runs[row], rows.values[row]);
  };

  Ids own{table, rows.is_signed, {}};
  Column<std::uint64_t> starts;
  std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
  for (std::size_t row = 0; row < rows.values.size(); ++row) {
    if (row > 0 && key(row) == key(row - 1)) {
      continue;
    }
    if (!seen.insert(key(row)).second) {
      fail(table, fmt::format("comes back to an earlier event in row {}; sort it by its field {}",
                              row, field));
    }
    starts.push_back(row);
    own.values.push_back(rows.values[row]);
  }
  starts.push_back(rows.values.size());

  // A table has no rows for an event that it does not name. Returns how many of its own it placed.
  Column<std::uint64_t> offsets;
  auto const place_among = [&](Ids const& all) {
    offsets = {0};
    std::size_t next = 0;
    for (std::uint64_t const event : all.values) {
      next += next < own.values.size() && own.values[next] == event ? 1 : 0;
      offsets.push_back(starts[next]);
    }
    return next;
  };
  if (ids.table.empty()) {
    Place const& listed = find("/events/id");
    Ids const all =
        listed.kind == Place::Kind::nothing ? own : read_ids(listed.object, listed.field);
    ids = place_among(all) == own.values.size() ? all : own;
  }
  if (std::size_t const next = place_among(ids); next < own.values.size()) {
    fail(
        table,
        fmt::format(
            "has an event in row {} that {} lacks, or has elsewhere; list all events in /events/id",
            starts[next], ids.table));
  }
  return offsets;
}

Column<std::uint64_t> const& OpenFile::offsets_of(std::string const& table) {
  if (!offsets_.contains(table)) {
    Handle const data = open(table);
    Column<std::uint64_t> offsets;
    if (H5Aexists(data.id(), "offsets") > 0) {
      Attribute const given(*this, data.id(), "offsets");
      if (!is_number(given.type())) {
        fail(table, "has an attribute offsets that does not hold numbers");
      }
      offsets.resize(given.values());
      given.read(H5T_NATIVE_UINT64, offsets.data());
    } else {
      offsets = offsets_by_ids(data.id(), table);
    }
    offsets_[table] = std::move(offsets);
  }
  return offsets_[table];
}

}  // namespace sagitta::hdf5
