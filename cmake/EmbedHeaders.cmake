# cmake -DROOT=dir -DOUTPUT=file -DHEADERS=a;b -P EmbedHeaders.cmake
# Writes the definition of quench::cuda::device_headers().
set(entries)
foreach(header ${HEADERS})
  file(READ ${ROOT}/${header} text)
  string(APPEND entries "      {\"${header}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"kernels/cuda/runtime/device_headers.hpp\"

std::span<const quench::cuda::DeviceHeader> quench::cuda::device_headers() {
  static constexpr DeviceHeader kHeaders[] = {
${entries}  };
  return kHeaders;
}
")
