#include "io/vtk/image.hpp"

#include <vtkDataArray.h>
#include <vtkDoubleArray.h>
#include <vtkErrorCode.h>
#include <vtkFieldData.h>
#include <vtkImageData.h>
#include <vtkNew.h>
#include <vtkPointData.h>
#include <vtkVersion.h>
#include <vtkXMLImageDataWriter.h>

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

void add_number(vtkImageData& data, const char* name, double value) {
  const vtkNew<vtkDoubleArray> number;
  number->SetName(name);
  number->InsertNextValue(value);
  data.GetFieldData()->AddArray(number);
}

}  // namespace

std::string library_version() { return vtkVersion::GetVTKVersion(); }

std::string encode(Image image) {
  const auto first = [&](int axis) { return static_cast<int>(image.box.first[axis]); };
  const auto last = [&](int axis) {
    return static_cast<int>(image.box.first[axis] + image.box.count[axis] - 1);
  };
  const vtkNew<vtkImageData> data;
  data->SetExtent(first(0), last(0), first(1), last(1), first(2), last(2));
  data->SetOrigin(image.origin.data());
  data->SetSpacing(image.spacing.data());
  add_number(*data, "TimeValue", image.time);
  add_number(*data, "format", static_cast<double>(kFileFormat));
  for (Array& array : image.arrays)
    data->GetPointData()->AddArray(borrow(array, image.box.points()));

  // The writer encodes to memory, so that the caller does the I/O and can tell why it failed. zlib
  // shrinks fields no better than LZ4, and takes ten to thirty times as long.
  constexpr std::size_t kBlockBytes = 1 << 20;
  const vtkNew<vtkXMLImageDataWriter> writer;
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
