#include "io/hdf5/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>

#include "io/hdf5/attributes.hpp"
#include "kernels/base/text.hpp"

namespace quench::io::hdf5 {
namespace {

// Names a filter that is missing, where HDF5 would say only that it has no folder of plugins.
void require_known_filters(hid_t dataset, const std::string& name) {
  const Handle storage(H5Dget_create_plist(dataset), "to give a dataset's storage");
  const hid_t filters = check(H5Pget_nfilters(storage), "to count a dataset's filters");
  for (unsigned i = 0; i < filters; ++i) {
    std::array<char, 32> filter_name{};
    const H5Z_filter_t filter = H5Pget_filter2(storage, i, nullptr, nullptr, nullptr,
                                               filter_name.size(), filter_name.data(), nullptr);
    check(filter, "to name a dataset's filter");
    if (H5Zfilter_avail(filter) > 0) continue;
    throw std::runtime_error(
        fmt::format("/{} needs the filter {} \"{}\", which this HDF5 lacks; save it with gzip",
                    name, filter, filter_name.data()));
  }
}

// The compound's member that has one of these names, in any letter case, or "" if none has.
std::string member_among(hid_t compound, const std::vector<std::string>& names) {
  const hid_t count = check(H5Tget_nmembers(compound), "to count a type's members");
  for (unsigned i = 0; i < count; ++i) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(compound, i),
                                                               H5free_memory);
    if (name && std::ranges::count(names, formula::lower_case(name.get())) > 0) return name.get();
  }
  return "";
}

Handle type_in_memory(hid_t dataset, const std::string& name) {
  require_known_filters(dataset, name);
  const Handle type(H5Dget_type(dataset), "to give a dataset's type");
  const H5T_class_t kind = class_of(type);
  if (kind == H5T_FLOAT || kind == H5T_INTEGER || kind == H5T_ENUM) return make_type({false});
#if H5_VERSION_GE(2, 0, 0)
  if (kind == H5T_COMPLEX) return {H5Tcomplex_create(H5T_NATIVE_DOUBLE), "to make a type"};
#endif
  if (kind == H5T_COMPOUND) {
    const std::string re = member_among(type, {"r", "re", "real"});
    const std::string im = member_among(type, {"i", "im", "imag"});
    if (!re.empty() && !im.empty()) return make_type({true}, re, im);
  }
  throw std::runtime_error(fmt::format(
      "/{} holds neither real numbers nor the compound {{r, i}} or {{real, imag}}", name));
}

bool holds_floats(hid_t dataset, const std::string& name) {
  const Handle attribute(H5Aopen(dataset, name.c_str(), H5P_DEFAULT), "to open an attribute");
  return class_of(Handle(H5Aget_type(attribute), "to give an attribute's type")) == H5T_FLOAT;
}

// The value that netCDF leaves in elements that were never written. Bytes have no such value.
std::vector<double> default_fill(hid_t dataset, hid_t type) {
  constexpr double kFloatFill = 0x1.ep122;  // 9.97e36, which real data never hit by chance
  if (class_of(type) == H5T_FLOAT) return {kFloatFill};
  const Handle file(H5Iget_file_id(dataset), "to find a dataset's file");
  const auto bits = static_cast<int>(8 * bytes_of(type));
  if (class_of(type) != H5T_INTEGER || bits == 8 || !has_attribute(file, "_NCProperties"))
    return {};
  const double range = std::ldexp(1.0, bits);
  return {H5Tget_sign(type) == H5T_SGN_NONE ? range - 1 : 1 - range / 2};
}

}  // namespace

Encoding::Encoding(hid_t dataset, const std::string& name)
    : in_memory_(type_in_memory(dataset, name)),
      is_complex_(bytes_of(in_memory_) > sizeof(double)) {
  const Handle type(H5Dget_type(dataset), "to give a dataset's type");
  is_whole_ = !is_complex_ && class_of(type) != H5T_FLOAT;
  try {
    read_conventions(dataset, type);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("/{}: {}", name, error.what()));
  }
}

void Encoding::read_conventions(hid_t dataset, hid_t type) {
  is_packed_ = has_attribute(dataset, "scale_factor") || has_attribute(dataset, "add_offset");
  if (has_attribute(dataset, "scale_factor")) scale_ = read_number(dataset, "scale_factor");
  if (has_attribute(dataset, "add_offset")) offset_ = read_number(dataset, "add_offset");
  if (is_complex_) return;
  for (const std::string& answer : find_texts(dataset, "_Unsigned")) {
    if (is_whole_ && formula::lower_case(answer) == "true")
      unsigned_range_ = std::ldexp(1.0, static_cast<int>(8 * bytes_of(type)));
  }
  missing_ = as_stored(dataset, type, "_FillValue");
  if (missing_.empty()) missing_ = default_fill(dataset, type);
  std::ranges::copy(as_stored(dataset, type, "missing_value"), std::back_inserter(missing_));
  read_valid_range(dataset, type);
}

void Encoding::read_valid_range(hid_t dataset, hid_t type) {
  for (const std::string attribute : {"valid_range", "valid_min", "valid_max"}) {
    std::vector<double> limits = as_stored(dataset, type, attribute);
    if (limits.empty()) continue;
    double* least = &min_valid_;
    double* most = &max_valid_;
    // By convention the limits apply to the stored values, but some programs give them unpacked.
    if (is_packed_ && is_whole_ && holds_floats(dataset, attribute)) {
      limits = find_numbers(dataset, attribute);
      for (double& limit : limits) limit = std::round((limit - offset_) / scale_);
      if (scale_ < 0) std::swap(least, most);
    }
    if (attribute != "valid_max") *least = limits.front();
    if (attribute != "valid_min") *most = limits.back();
  }
}

// Reads an attribute, rounded to the dataset's type, because it may have more digits than the
// elements with which it is compared.
std::vector<double> Encoding::as_stored(hid_t dataset, hid_t type,
                                        const std::string& attribute) const {
  std::vector<double> values = find_numbers(dataset, attribute);
  const bool is_single = !is_whole_ && bytes_of(type) == sizeof(float);
  for (double& value : values) value = is_single ? static_cast<float>(value) : as_unsigned(value);
  return values;
}

double Encoding::decoded(double stored) const {
  stored = as_unsigned(stored);
  const bool is_valid = stored >= min_valid_ && stored <= max_valid_;
  if (!is_valid || std::ranges::count(missing_, stored) > 0)
    return std::numeric_limits<double>::quiet_NaN();
  return is_packed_ ? std::fma(stored, scale_, offset_) : stored;
}

std::vector<std::complex<double>> Encoding::read(hid_t dataset, const std::vector<hsize_t>& first,
                                                 const std::vector<hsize_t>& shape) const {
  const Handle selection = select_box(dataset, first, shape);
  const hsize_t count = std::reduce(shape.begin(), shape.end(), hsize_t{1}, std::multiplies{});
  std::vector<std::complex<double>> values(count);
  std::vector<double> reals(is_complex_ ? 0 : count);
  check(H5Dread(dataset, in_memory_, make_space(shape), selection, H5P_DEFAULT,
                is_complex_ ? static_cast<void*>(values.data()) : reals.data()),
        "to read it");
  std::ranges::transform(reals, values.begin(), [&](double stored) { return decoded(stored); });
  if (is_complex_ && is_packed_) {
    for (std::complex<double>& value : values) value = value * scale_ + offset_;
  }
  return values;
}

}  // namespace quench::io::hdf5
