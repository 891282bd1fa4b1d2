// Uses VTK's TIFF module directly. vtkTIFFReader turns a mask of single bits into colours, and has
// no way to tell the caller what each page holds.
#include <fmt/format.h>
#include <vtk_tiff.h>

#include <algorithm>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>

#include "io/vtk/readers.hpp"

namespace quench::io::vtk {
namespace {

constexpr Index kMostPixelBytes = Index{1} << 32;

// The library's first error, which it gives to a handler for the whole process.
std::string& tiff_complaint() {
  static std::string complaint;
  return complaint;
}

[[gnu::format(printf, 2, 0)]] void keep_tiff_complaint(const char* /*module*/, const char* format,
                                                       va_list values) {
  std::array<char, 256> text{};
  if (tiff_complaint().empty() && std::vsnprintf(text.data(), text.size(), format, values) > 0)
    tiff_complaint() = text.data();
}

void require_readable(bool succeeded) {
  if (succeeded) return;
  throw std::runtime_error("this cannot be read as TIFF" +
                           (tiff_complaint().empty() ? "" : ": " + tiff_complaint()));
}

template <class Number>
Number field_of(TIFF* file, std::uint32_t tag) {
  Number value{};
  TIFFGetFieldDefaulted(file, tag, &value);
  return value;
}

template <class Number>
double decode_pixel(const std::byte* pixel) {
  Number value{};
  std::memcpy(&value, pixel, sizeof value);
  return static_cast<double>(value);
}

struct PageForm {
  Index columns;
  Index rows;
  int bits;
  int number_format;

  bool operator==(const PageForm&) const = default;
};

PageForm form_of_page(TIFF* file) {
  if (const int samples = field_of<std::uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL); samples != 1) {
    throw std::runtime_error(fmt::format(
        "the image is in colour, with {} numbers in each pixel; save it as greyscale", samples));
  }
  return {field_of<std::uint32_t>(file, TIFFTAG_IMAGEWIDTH),
          field_of<std::uint32_t>(file, TIFFTAG_IMAGELENGTH),
          field_of<std::uint16_t>(file, TIFFTAG_BITSPERSAMPLE),
          field_of<std::uint16_t>(file, TIFFTAG_SAMPLEFORMAT)};
}

ImageStack stack_without_pages(const PageForm& form) {
  static const std::map<std::pair<int, int>, decltype(ImageStack::decode)> decoders{
      {{SAMPLEFORMAT_UINT, 1}, decode_pixel<std::uint8_t>},
      {{SAMPLEFORMAT_UINT, 2}, decode_pixel<std::uint8_t>},
      {{SAMPLEFORMAT_UINT, 4}, decode_pixel<std::uint8_t>},
      {{SAMPLEFORMAT_UINT, 8}, decode_pixel<std::uint8_t>},
      {{SAMPLEFORMAT_UINT, 16}, decode_pixel<std::uint16_t>},
      {{SAMPLEFORMAT_UINT, 32}, decode_pixel<std::uint32_t>},
      {{SAMPLEFORMAT_UINT, 64}, decode_pixel<std::uint64_t>},
      {{SAMPLEFORMAT_INT, 8}, decode_pixel<std::int8_t>},
      {{SAMPLEFORMAT_INT, 16}, decode_pixel<std::int16_t>},
      {{SAMPLEFORMAT_INT, 32}, decode_pixel<std::int32_t>},
      {{SAMPLEFORMAT_INT, 64}, decode_pixel<std::int64_t>},
      {{SAMPLEFORMAT_IEEEFP, 32}, decode_pixel<float>},
      {{SAMPLEFORMAT_IEEEFP, 64}, decode_pixel<double>}};
  const auto decoder = decoders.find({form.number_format, form.bits});
  if (decoder == decoders.end()) {
    throw std::runtime_error(fmt::format(
        "its {}-bit pixels are of an unusual kind; save them as integers or 32-bit floats",
        form.bits));
  }
  return {.shape = {form.columns, form.rows, 0},
          .has_integers = form.number_format != SAMPLEFORMAT_IEEEFP,
          .pixel_bytes = ceil_div(form.bits, 8),
          .decode = decoder->second};
}

// ImageJ stores channels and times as further pages, and says so only in its description.
void require_plain_stack(TIFF* file, Index pages) {
  const char* const text = field_of<const char*>(file, TIFFTAG_IMAGEDESCRIPTION);
  const std::string_view description = text == nullptr ? "" : text;
  if (!description.starts_with("ImageJ=")) return;
  const auto has = [&](const std::string& line) {
    return description.find('\n' + line) != std::string_view::npos;
  };
  const auto has_several = [&](const std::string& name) {
    return has(name + "=") && !has(name + "=1\n");
  };
  if (has_several("slices") && (has_several("channels") || has_several("frames")))
    throw std::runtime_error("this is a hyperstack; save one channel at one time");
  if (pages == 1 && has_several("images"))
    throw std::runtime_error("ImageJ has stored all its images as one page; save it as a BigTIFF");
}

// Copies a row of pixels, and gives a byte to each that is smaller.
void unpack_row(const std::byte* from, Index count, int bits, std::byte* to) {
  if (bits >= 8) {
    std::copy_n(from, count * bits / 8, to);
    return;
  }
  for (Index i = 0; i < count; ++i) to[i] = from[i * bits / 8] << (i * bits % 8) >> (8 - bits);
}

void require_room_for(double bytes) {
  if (bytes <= static_cast<double>(kMostPixelBytes)) return;
  throw std::runtime_error(
      fmt::format("the pixels may take at most {} GiB", kMostPixelBytes >> 30));
}

// A page is stored in tiles, or in strips, which are tiles as wide as the page.
void read_page(TIFF* file, const PageForm& form, Index pixel_bytes, std::byte* pixels) {
  const bool is_tiled = TIFFIsTiled(file) != 0;
  const Index width = is_tiled ? field_of<std::uint32_t>(file, TIFFTAG_TILEWIDTH) : form.columns;
  const Index height =
      field_of<std::uint32_t>(file, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const Index row_bytes = ceil_div(width * form.bits, 8);
  const Index buffer_size = is_tiled ? TIFFTileSize(file) : TIFFStripSize(file);
  require_readable(width > 0 && height > 0 && buffer_size > 0);
  require_room_for(static_cast<double>(buffer_size));
  std::vector<std::byte> buffer(buffer_size);
  std::uint32_t tile = 0;
  for (Index top = 0; top < form.rows; top += height) {
    for (Index left = 0; left < form.columns; left += width, ++tile) {
      const Index rows = std::min(height, form.rows - top);
      const Index found = is_tiled ? TIFFReadEncodedTile(file, tile, buffer.data(), buffer_size)
                                   : TIFFReadEncodedStrip(file, tile, buffer.data(), buffer_size);
      require_readable(found >= rows * row_bytes);
      for (Index row = 0; row < rows; ++row) {
        unpack_row(&buffer[row * row_bytes], std::min(width, form.columns - left), form.bits,
                   pixels + pixel_bytes * (left + form.columns * (top + row)));
      }
    }
  }
}

// Calls visit() on each page that is neither a thumbnail nor a mask.
template <class Visit>
void each_page(TIFF* file, const Visit& visit) {
  constexpr std::uint32_t kNoPage = FILETYPE_REDUCEDIMAGE | FILETYPE_MASK;
  require_readable(TIFFSetDirectory(file, 0) != 0);
  while (true) {
    if ((field_of<std::uint32_t>(file, TIFFTAG_SUBFILETYPE) & kNoPage) == 0) visit();
    if (TIFFLastDirectory(file) != 0) return;
    require_readable(TIFFReadDirectory(file) != 0);
  }
}

}  // namespace

ImageStack read_tiff(const std::filesystem::path& path) {
  tiff_complaint().clear();
  TIFFSetErrorHandler(keep_tiff_complaint);
  TIFFSetWarningHandler(nullptr);
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> owner(TIFFOpen(path.c_str(), "rm"), TIFFClose);
  TIFF* const file = owner.get();
  require_readable(file != nullptr);

  std::vector<PageForm> forms;
  each_page(file, [&] {
    forms.push_back(form_of_page(file));
    if (forms.back() == forms.front()) return;
    throw std::runtime_error(fmt::format(
        "page {} differs from the first in its size or in the kind of its pixels", forms.size()));
  });
  require_readable(!forms.empty() && TIFFSetDirectory(file, 0) != 0);
  require_plain_stack(file, std::ssize(forms));
  const PageForm& form = forms.front();
  ImageStack stack = stack_without_pages(form);
  require_room_for(static_cast<double>(stack.pixel_bytes * form.columns) *
                   static_cast<double>(form.rows * std::ssize(forms)));
  const Index page_bytes = stack.pixel_bytes * form.columns * form.rows;
  stack.pixels.resize(page_bytes * std::ssize(forms));
  each_page(file, [&] {
    read_page(file, form, stack.pixel_bytes, &stack.pixels.at(page_bytes * stack.shape[2]++));
  });
  return stack;
}

}  // namespace quench::io::vtk
