file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(quench_app STATIC ${sources})
target_compile_definitions(quench_app PRIVATE
  QUENCH_BUILD="$<CONFIG>, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# The benchmark's own kernel is compiled when it runs, like all the others.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bench/gray_scott.cuh)
file(READ bench/gray_scott.cuh kernel_text)
file(CONFIGURE OUTPUT gray_scott_text.inc CONTENT "R\"cuda(@kernel_text@)cuda\"" @ONLY)
target_include_directories(quench_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

target_link_libraries(quench_app
  PUBLIC quench_io
  PRIVATE CLI11::CLI11 ${fftw3_omp_LIBRARY} ${fftw3_LIBRARY} ${CMAKE_DL_LIBS})

add_executable(quench main.cpp)
target_link_libraries(quench PRIVATE quench_app)
set_target_properties(quench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
