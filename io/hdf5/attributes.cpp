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
  const std::vector<double> numbers = find_numbers(owner, name);
  if (numbers.size() != 1)
    throw std::runtime_error("the attribute " + name + " is missing, or no scalar");
  return numbers.front();
}

std::string read_text(hid_t owner, const std::string& name) {
  std::vector<std::string> texts = find_texts(owner, name);
  if (texts.size() != 1)
    throw std::runtime_error("the attribute " + name + " is missing, or no text");
  return std::move(texts.front());
}

std::size_t count_of(hid_t attribute) {
  const Handle space(H5Aget_space(attribute), "to give an attribute's shape");
  return check(H5Sget_simple_extent_npoints(space), "to give an attribute's shape");
}

bool has_attribute(hid_t owner, const std::string& name) {
  return check(H5Aexists(owner, name.c_str()), "to find an attribute") > 0;
}

std::vector<double> find_numbers(hid_t owner, const std::string& name) {
  if (!has_attribute(owner, name)) return {};
  const Handle attribute(H5Aopen(owner, name.c_str(), H5P_DEFAULT), "to open an attribute");
  std::vector<double> numbers(count_of(attribute));
  if (!numbers.empty() && H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()) < 0)
    throw std::runtime_error("the attribute " + name + " is not a real number");
  return numbers;
}

std::vector<std::string> find_texts(hid_t owner, const std::string& name) {
  if (!has_attribute(owner, name)) return {};
  const Handle attribute(H5Aopen(owner, name.c_str(), H5P_DEFAULT), "to open an attribute");
  const Handle type(H5Aget_type(attribute), "to give an attribute's type");
  const std::size_t count = count_of(attribute);
  if (class_of(type) != H5T_STRING || count == 0) return {};
  std::vector<std::string> texts;
  if (check(H5Tis_variable_str(type), "to give an attribute's type") > 0) {
    std::vector<char*> pointers(count);
    check(H5Aread(attribute, type, static_cast<void*>(pointers.data())), "to read an attribute");
    for (char* const characters : pointers) {
      const std::unique_ptr<char, decltype(&H5free_memory)> owned(characters, H5free_memory);
      texts.emplace_back(owned ? owned.get() : "");
    }
    return texts;
  }
  const std::size_t length = bytes_of(type);
  std::string joined(count * length, '\0');
  check(H5Aread(attribute, type, joined.data()), "to read an attribute");
  for (std::size_t i = 0; i < count; ++i) {
    const std::string padded = joined.substr(i * length, length);
    texts.push_back(padded.substr(0, padded.find('\0')));
  }
  return texts;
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
