// Scalar attributes of an HDF5 file or group.
#pragma once

#include <map>
#include <string>

#include "io/hdf5/handle.hpp"

namespace quench::io::hdf5 {

void write_attribute(hid_t owner, const std::string& name, Index value);
void write_attribute(hid_t owner, const std::string& name, double value);
void write_attribute(hid_t owner, const std::string& name, const std::string& text);

double read_number(hid_t owner, const std::string& name);
std::string read_text(hid_t owner, const std::string& name);
// All of the owner's attributes.
std::map<std::string, double> read_numbers(hid_t owner);

}  // namespace quench::io::hdf5
