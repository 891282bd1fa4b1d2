set(QUENCH_FUZZ_SECONDS 30 CACHE STRING "How long each fuzzer searches")

# The first folder takes what the search adds to its stock; the others are only read.
function(quench_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp trials.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE quench_app -fsanitize=fuzzer)
  set(stock ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${stock})
  quench_test(fuzz_${name} ${name}_fuzzer -max_total_time=${QUENCH_FUZZ_SECONDS} -timeout=60
    -max_len=4096 -verbosity=0 -print_final_stats=1 -dict=tests/fuzz/words.txt
    -artifact_prefix=${stock}- ${stock} tests/fuzz/${name} ${ARGN})
  set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 0)
endfunction()

quench_fuzzer(formula)
quench_fuzzer(deck inputs tests/reference)
