// The index file that makes frames a time series in ParaView: XDMF for HDF5, and a .pvd for VTK.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "io/series/frame_writer.hpp"

namespace quench::io {

// The text of one kind of index. Each frame has an entry of whole lines, which consists of
// `entry_opening`, the frame's number, `entry_body` and `entry_closing`.
struct IndexSyntax {
  std::string_view extension;
  std::string_view header;  // a format string that takes kFileFormat and the run's title
  std::string_view footer;
  std::string_view entry_opening;
  std::string_view entry_closing;
  std::string (*entry_body)(const std::string& file, const Frame& frame);
};

extern const IndexSyntax xdmf_index;
extern const IndexSyntax pvd_index;  // can list files of any of VTK's XML formats

// The index of one series in one format. Only one rank may write it.
class SeriesIndex {
 public:
  // Keeps the entries that an earlier index has for the first `count` frames. They are copied as
  // text, so that a resumed job need not open thousands of frames.
  SeriesIndex(std::filesystem::path path, const IndexSyntax& syntax, const std::string& title,
              Index count);

  static std::string entry_for(Index number, const Frame& frame);

  // Adds or replaces a frame's entry. The file is only ever replaced atomically. To keep the cost
  // of a long series linear, new entries wait in memory until they are a fixed fraction of the
  // index, or until flush().
  void set(Index number, std::string entry);
  void flush();

 private:
  // Visits the file's entries for the first `count` frames.
  void read(Index count, const std::function<void(const std::string& entry)>& visit) const;
  void rewrite(Index count);

  std::filesystem::path path_;
  const IndexSyntax& syntax_;
  std::string header_;
  std::set<std::string> shapes_;  // the distinct XDMF topologies; a .pvd has one empty string
  std::map<Index, std::string> unwritten_;
};

}  // namespace quench::io
