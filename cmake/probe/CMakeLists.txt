# Writes the names of the missing packages to missing.txt, for cmake/install-packages.
cmake_minimum_required(VERSION 3.22)
project(QuenchProbe LANGUAGES C CXX)

include(../Dependencies.cmake)
list(JOIN QUENCH_MISSING_PACKAGES " " missing)
file(WRITE ${PROJECT_BINARY_DIR}/missing.txt "${missing}")
