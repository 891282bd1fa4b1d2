# For cmake/install-packages: writes the names of the packages to missing.txt and wanted.txt, and
# the Python that it found to python.txt.
cmake_minimum_required(VERSION 3.22)
project(QuenchProbe LANGUAGES C CXX)

include(../Dependencies.cmake)
list(JOIN QUENCH_MISSING_PACKAGES " " missing)
file(WRITE ${PROJECT_BINARY_DIR}/missing.txt "${missing}")
list(JOIN QUENCH_WANTED_PACKAGES " " wanted)
file(WRITE ${PROJECT_BINARY_DIR}/wanted.txt "${wanted}")
file(WRITE ${PROJECT_BINARY_DIR}/python.txt "${QUENCH_FOUND_PYTHON}")
