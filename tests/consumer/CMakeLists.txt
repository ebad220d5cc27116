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

link_libraries(kernlight::kernlight)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_executable(scopes ../../examples/scopes.cpp ${alone})
