add_library(fake_cuda SHARED fake_cuda/allocations.cpp fake_cuda/counters.cpp fake_cuda/cupti.cpp fake_cuda/driver.cpp
                             fake_cuda/memory.cpp fake_cuda/sampling.cpp)
target_link_libraries(fake_cuda PRIVATE kernlight_format kernlight_cuda_headers)
target_include_directories(fake_cuda PUBLIC fake_cuda)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stage/fake_cuda)
add_custom_command(TARGET fake_cuda POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 $<TARGET_FILE_DIR:fake_cuda>/libnvidia-ml.so.1)
if(CMAKE_CROSSCOMPILING)  # `./dev portable` runs only the Python tests
  add_executable(make_ranks ../benchmarks/make_ranks.cpp)
  target_link_libraries(make_ranks PRIVATE kernlight_format)
  set_target_properties(make_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stage/benchmarks)
  return()
endif()

add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC kernlight_outputs kernlight_ptx)
target_compile_definitions(fuzz_targets PUBLIC TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
# `./dev fuzz` builds it with Clang. Elsewhere it is only compiled, so that it is linted.
if(KERNLIGHT_SANITIZE MATCHES fuzzer)
  add_executable(fuzz fuzz/entry.cpp)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz OBJECT fuzz/entry.cpp)
endif()
target_link_libraries(fuzz PRIVATE fuzz_targets)

find_package(GTest REQUIRED)

function(kernlight_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  list(TRANSFORM test_SOURCES PREPEND cpp/)
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_USES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# ./dev runs the first under ASan and UBSan, and the second under ThreadSanitizer.
kernlight_test(reader_tests SOURCES reader_test.cpp analysis_test.cpp code_test.cpp mutation_test.cpp
               USES fuzz_targets kernlight_cuda_headers)
kernlight_test(recorder_tests SOURCES queue_test.cpp budget_test.cpp api_test.cpp hooks_test.cpp hook_point_test.cpp
               USES kernlight fake_cuda kernlight_record kernlight_cuda_headers)
target_sources(recorder_tests PRIVATE ../src/stats/margin.cpp)
set_tests_properties(recorder_tests PROPERTIES ENVIRONMENT "KERNLIGHT_CUPTI=$<TARGET_FILE:fake_cuda>;CUDA_VISIBLE_DEVICES=0")
