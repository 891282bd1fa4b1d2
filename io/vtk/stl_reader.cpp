#include <vtkCallbackCommand.h>
#include <vtkCellArray.h>
#include <vtkExecutive.h>
#include <vtkNew.h>
#include <vtkPolyData.h>
#include <vtkSTLReader.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "io/vtk/readers.hpp"

namespace quench::io::vtk {
namespace {

// Keeps what VTK says is wrong, without the source line and the address that it adds.
void keep_complaint(vtkObject* /*source*/, unsigned long /*event*/, void* kept, void* message) {
  std::string& complaint = *static_cast<std::string*>(kept);
  if (!complaint.empty() || message == nullptr) return;
  std::string text = static_cast<const char*>(message);
  std::erase_if(text, [](unsigned char c) { return c != '\n' && (c < ' ' || c > '~'); });
  text.erase(text.find_last_not_of(" \n") + 1);
  const std::size_t after_address = text.find("): ");
  complaint = after_address == std::string::npos ? text : text.substr(after_address + 3);
  constexpr std::size_t kMostCharacters = 300;
  complaint.resize(std::min({complaint.find('\n'), complaint.size(), kMostCharacters}));
}

// VTK takes such a text for binary, or finds no "solid" in it. A binary file's header may hold any
// bytes, but its size is that of its triangles.
bool is_text_with_byte_order_mark(const std::filesystem::path& path) {
  constexpr std::uintmax_t kHeaderBytes = 84;
  constexpr std::uintmax_t kTriangleBytes = 50;
  std::array<char, kHeaderBytes> header{};
  std::ifstream(path, std::ios::binary).read(header.data(), header.size());
  std::uint32_t triangles = 0;
  std::memcpy(&triangles, header.data() + header.size() - sizeof triangles, sizeof triangles);
  const std::string_view start(header.data(), header.size());
  return file_size(path) != kHeaderBytes + kTriangleBytes * triangles &&
         (start.starts_with("\xef\xbb\xbf") || start.starts_with("\xff\xfe") ||
          start.starts_with("\xfe\xff"));
}

}  // namespace

std::vector<Triangle> read_stl(const std::filesystem::path& path) {
  constexpr std::uintmax_t kMostBytes = 1 << 30;
  if (file_size(path) > kMostBytes) throw std::runtime_error("an STL file may take at most 1 GiB");
  if (is_text_with_byte_order_mark(path)) {
    throw std::runtime_error(
        "this text begins with a byte order mark, which STL does not allow; save it as plain ASCII "
        "or as binary STL");
  }
  // VTK prints only those complaints that nothing observes.
  std::string complaint;
  const vtkNew<vtkCallbackCommand> listener;
  listener->SetCallback(keep_complaint);
  listener->SetClientData(&complaint);
  const vtkNew<vtkSTLReader> reader;
  for (const auto event : {vtkCommand::ErrorEvent, vtkCommand::WarningEvent}) {
    reader->AddObserver(event, listener);
    reader->GetExecutive()->AddObserver(event, listener);
  }
  reader->SetFileName(path.c_str());
  reader->MergingOff();
  reader->Update();

  vtkPolyData* const mesh = reader->GetOutput();
  std::vector<Triangle> triangles(mesh->GetNumberOfPolys());
  if (!complaint.empty() || triangles.empty()) {
    throw std::runtime_error("this cannot be read as STL: " +
                             (complaint.empty() ? "it has no triangles" : complaint));
  }
  for (vtkIdType cell = 0; cell < std::ssize(triangles); ++cell) {
    vtkIdType count = 0;
    const vtkIdType* corners = nullptr;
    mesh->GetPolys()->GetCellAtId(cell, count, corners);
    if (count != 3) throw std::runtime_error("a facet is not a triangle");
    for (int i = 0; i < 3; ++i) mesh->GetPoint(corners[i], triangles[cell][i].data());
  }
  return triangles;
}

}  // namespace quench::io::vtk
