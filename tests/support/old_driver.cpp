// Stands in for the library of an NVIDIA driver that is too old for the toolkit.

// NOLINTNEXTLINE(readability-identifier-naming): the driver's own name
extern "C" int cuDriverGetVersion(int* version) {
  *version = 11040;
  return 0;
}
