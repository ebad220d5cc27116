find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Built for each Python version: the stable ABI hides what scopes and stacks need in order to be cheap.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp native/*.c)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(_native PRIVATE kernlight kernlight_ptx)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${KERNLIGHT_STAGE} INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native LIBRARY DESTINATION .)

# With these beside the binaries, the stage folder can be put on PYTHONPATH.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kernlight
     kernlight/*.py kernlight/*.pyi kernlight/py.typed)
foreach(file IN LISTS python_files)
  configure_file(kernlight/${file} ${KERNLIGHT_STAGE}/${file} COPYONLY)
endforeach()
