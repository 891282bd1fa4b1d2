#include "io/vtk/image.hpp"

#include <vtkDataArray.h>
#include <vtkDoubleArray.h>
#include <vtkErrorCode.h>
#include <vtkFieldData.h>
#include <vtkImageData.h>
#include <vtkNew.h>
#include <vtkPointData.h>
#include <vtkRectilinearGrid.h>
#include <vtkVersion.h>
#include <vtkXMLImageDataWriter.h>
#include <vtkXMLRectilinearGridWriter.h>

#include <stdexcept>

#include "io/file/version.hpp"

namespace quench::io::vtk {
namespace {

vtkSmartPointer<vtkDataArray> borrow(Array& array, Index points) {
  const int components = array.type.complex ? 2 : 1;
  auto borrowed = vtkSmartPointer<vtkDataArray>::Take(vtkDataArray::CreateDataArray(
      array.type.precision == Precision::kDouble ? VTK_DOUBLE : VTK_FLOAT));
  borrowed->SetName(array.name.c_str());
  borrowed->SetNumberOfComponents(components);
  borrowed->SetVoidArray(array.values.data(), points * components, /*save=*/1);
  return borrowed;
}

void add_number(vtkDataSet& data, const char* name, double value) {
  const vtkNew<vtkDoubleArray> number;
  number->SetName(name);
  number->InsertNextValue(value);
  data.GetFieldData()->AddArray(number);
}

vtkSmartPointer<vtkDataSet> mesh_of(Image& image) {
  std::array<int, std::size_t{2} * kAxes> extent{};
  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    extent[2 * axis] = static_cast<int>(image.box.first[axis]);
    extent[2 * axis + 1] = static_cast<int>(image.box.first[axis] + image.box.count[axis] - 1);
  }
  if (image.coordinates.front().empty()) {
    auto mesh = vtkSmartPointer<vtkImageData>::New();
    mesh->SetExtent(extent.data());
    mesh->SetOrigin(image.origin.data());
    mesh->SetSpacing(image.spacing.data());
    return mesh;
  }
  const auto along = [&](int axis, const char* name) {
    auto list = vtkSmartPointer<vtkDoubleArray>::New();
    list->SetName(name);
    list->SetArray(image.coordinates[axis].data(), image.box.count[axis], /*save=*/1);
    return list;
  };
  auto mesh = vtkSmartPointer<vtkRectilinearGrid>::New();
  mesh->SetExtent(extent.data());
  mesh->SetXCoordinates(along(0, "x"));
  mesh->SetYCoordinates(along(1, "y"));
  mesh->SetZCoordinates(along(2, "z"));
  return mesh;
}

vtkSmartPointer<vtkXMLWriter> writer_for(vtkDataSet& mesh) {
  if (mesh.IsA("vtkImageData") != 0) return vtkSmartPointer<vtkXMLImageDataWriter>::New();
  return vtkSmartPointer<vtkXMLRectilinearGridWriter>::New();
}

}  // namespace

std::string library_version() { return vtkVersion::GetVTKVersion(); }

std::string encode(Image image) {
  const vtkSmartPointer<vtkDataSet> data = mesh_of(image);
  add_number(*data, "TimeValue", image.time);
  add_number(*data, "format", static_cast<double>(kFileFormat));
  for (Array& array : image.arrays)
    data->GetPointData()->AddArray(borrow(array, image.box.points()));

  // The writer encodes to memory, so that the caller does the I/O and can tell why it failed. zlib
  // shrinks fields no better than LZ4, and takes ten to thirty times as long.
  constexpr std::size_t kBlockBytes = 1 << 20;
  const vtkSmartPointer<vtkXMLWriter> writer = writer_for(*data);
  writer->SetInputData(data);
  writer->WriteToOutputStringOn();
  writer->EncodeAppendedDataOff();
  writer->SetHeaderTypeToUInt64();
  writer->SetCompressorTypeToLZ4();
  writer->SetBlockSize(kBlockBytes);
  // Write() returns 1 even when its string could not grow.
  if (writer->Write() != 1 || writer->GetErrorCode() != vtkErrorCode::NoError) {
    throw std::runtime_error(std::string("VTK could not encode an image: ") +
                             vtkErrorCode::GetStringFromErrorCode(writer->GetErrorCode()));
  }
  return writer->GetOutputString();
}

}  // namespace quench::io::vtk
