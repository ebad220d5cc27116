add_library(fake_cuda SHARED fake_cuda/cupti.cpp fake_cuda/driver.cpp)
target_link_libraries(fake_cuda PRIVATE kernlight_internal kernlight_cuda_headers)
target_include_directories(fake_cuda PUBLIC fake_cuda)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stage/fake_cuda)
