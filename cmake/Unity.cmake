# Most of a file's compile time goes on the same few headers and templates, so the files of each
# folder are compiled as one. Their private names must therefore differ within a folder. CMake
# leaves out any file that has options of its own. Clang's analyser follows included sources only
# from a file with "UnifiedSource" in its name.
function(quench_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${QUENCH_UNITY} UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  get_target_property(directory ${target} SOURCE_DIR)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    # Heat's subfolders are small, and each further unit would compile the same templates again.
    string(REGEX REPLACE "^solvers/heat/.*" "solvers/heat" folder ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target}
      PROPERTIES UNITY_GROUP UnifiedSource_${group})
  endforeach()
endfunction()
