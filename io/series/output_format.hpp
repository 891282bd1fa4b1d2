// The table of the formats in which snapshots and views can be written. To add a format, derive a
// FrameWriter (frame_writer.hpp) and give it an entry in output_format.cpp. The deck's reader, the
// writing and truncation of a series, and --overwrite all work from this table.
#pragma once

#include <memory>
#include <set>
#include <span>
#include <string_view>

#include "solvers/fields/exchanger.hpp"

namespace quench::io {

class FrameWriter;
struct IndexSyntax;

struct OutputFormat {
  std::string_view name;  // the word in a deck's output.format
  std::string_view frame_extension;
  std::string_view piece_extension{};  // empty if a frame is a single file
  // The two extensions of a rectilinear frame, if they differ from those above.
  std::string_view rectilinear_frame_extension = frame_extension;
  std::string_view rectilinear_piece_extension = piece_extension;
  const IndexSyntax& index;  // the file that lists the frames; see index.hpp
  std::unique_ptr<FrameWriter> (*make_writer)(Exchanger& exchanger);
  // The error for a deck, if this build cannot write the format.
  std::string_view why_unavailable{};
};

// The first format is the default.
std::span<const OutputFormat> output_formats();

// Some entries of output_formats(). They keep the table's order, so all ranks agree on it.
using FormatSet = std::set<const OutputFormat*>;

}  // namespace quench::io
