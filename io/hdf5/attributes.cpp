#include "io/hdf5/attributes.hpp"

#include <memory>

namespace quench::io::hdf5 {
namespace {

Handle text_type() {
  Handle text(H5Tcopy(H5T_C_S1), "to make a type");
  check(H5Tset_size(text, H5T_VARIABLE), "to make a type");
  check(H5Tset_cset(text, H5T_CSET_UTF8), "to make a type");
  return text;
}

void write(hid_t owner, const std::string& name, hid_t type, const void* value) {
  const Handle scalar(H5Screate(H5S_SCALAR), "to make a dataspace");
  const Handle attribute(H5Acreate2(owner, name.c_str(), type, scalar, H5P_DEFAULT, H5P_DEFAULT),
                         "to make an attribute");
  check(H5Awrite(attribute, type, value), "to write an attribute");
}

void read(hid_t owner, const std::string& name, hid_t type, void* value) {
  const Handle attribute(H5Aopen(owner, name.c_str(), H5P_DEFAULT), "to open an attribute");
  const Handle space(H5Aget_space(attribute), "to give an attribute's shape");
  if (H5Sget_simple_extent_npoints(space) != 1) throw std::runtime_error(name + " is not a scalar");
  check(H5Aread(attribute, type, value), "to read an attribute");
}

}  // namespace

void write_attribute(hid_t owner, const std::string& name, Index value) {
  write(owner, name, H5T_NATIVE_INT64, &value);
}

void write_attribute(hid_t owner, const std::string& name, double value) {
  write(owner, name, H5T_NATIVE_DOUBLE, &value);
}

void write_attribute(hid_t owner, const std::string& name, const std::string& text) {
  const char* const characters = text.c_str();
  write(owner, name, text_type(), static_cast<const void*>(&characters));
}

double read_number(hid_t owner, const std::string& name) {
  double value = 0;
  read(owner, name, H5T_NATIVE_DOUBLE, &value);
  return value;
}

std::string read_text(hid_t owner, const std::string& name) {
  char* characters = nullptr;
  read(owner, name, text_type(), static_cast<void*>(&characters));
  const std::unique_ptr<char, decltype(&H5free_memory)> owned(characters, H5free_memory);
  return owned ? owned.get() : "";
}

std::map<std::string, double> read_numbers(hid_t owner) {
  std::map<std::string, double> numbers;
  const auto note_name = [](hid_t, const char* name, const H5A_info_t*, void* all) -> herr_t {
    static_cast<std::map<std::string, double>*>(all)->emplace(name, 0);
    return 0;
  };
  check(H5Aiterate2(owner, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note_name, &numbers),
        "to list attributes");
  for (auto& [name, value] : numbers) value = read_number(owner, name);
  return numbers;
}

}  // namespace quench::io::hdf5
