// Reads and writes the attributes of an HDF5 file, group or dataset.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"

namespace quench::io::hdf5 {

void write_attribute(hid_t owner, const std::string& name, Index value);
void write_attribute(hid_t owner, const std::string& name, double value);
void write_attribute(hid_t owner, const std::string& name, const std::string& text);

// Reads a scalar attribute, and throws a runtime_error if it is missing.
double read_number(hid_t owner, const std::string& name);
std::string read_text(hid_t owner, const std::string& name);
// How many values an open attribute has.
std::size_t count_of(hid_t attribute);
bool has_attribute(hid_t owner, const std::string& name);
// Reads an attribute of any shape, as other programs write them. The result is empty if the
// attribute is missing.
std::vector<double> find_numbers(hid_t owner, const std::string& name);
std::vector<std::string> find_texts(hid_t owner, const std::string& name);
// Reads all of the owner's attributes, which must be scalar numbers.
std::map<std::string, double> read_numbers(hid_t owner);

}  // namespace quench::io::hdf5
