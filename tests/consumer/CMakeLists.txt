# A user's project, built against an installed kernlight.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(kernlight 0.1 REQUIRED)

# Every public header must compile alone.
get_target_property(include kernlight::kernlight INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB headers ${include}/kernlight/*.hpp)
foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME_WE)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}.cpp "#include <kernlight/${name}.hpp>\n")
  list(APPEND alone ${PROJECT_BINARY_DIR}/${name}.cpp)
endforeach()

add_executable(scopes ../../examples/scopes.cpp ${alone})
target_link_libraries(scopes PRIVATE kernlight::kernlight)
target_compile_options(scopes PRIVATE -Wall -Wextra -Wpedantic -Werror)
