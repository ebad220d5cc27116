# What all of the project's own code is compiled with.
add_library(kernlight_internal INTERFACE)
target_include_directories(kernlight_internal INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(kernlight_internal INTERFACE KERNLIGHT_VERSION="${PROJECT_VERSION}")
target_compile_options(kernlight_internal INTERFACE -fno-plt -fsigned-char -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(kernlight_internal INTERFACE -Wno-array-bounds -Wno-restrict)  # false alarms in its own library
endif()
target_link_libraries(kernlight_internal INTERFACE kernlight_fmt kernlight_xxhash Threads::Threads ${CMAKE_DL_LIBS})

# A static library of some folders. tests/python/test_layers.py checks which folder may use which.
function(kernlight_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "FOLDERS;USES")
  list(TRANSFORM part_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part_FOLDERS})
  add_library(kernlight_${name} STATIC ${sources})
  target_link_libraries(kernlight_${name} PUBLIC kernlight_internal ${part_USES})
endfunction()

# Makes NAME.inc, with a pair of string literals for each of some files: its name and its text.
function(kernlight_embed target name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    get_filename_component(file_name ${file} NAME)
    file(READ ${file} text)
    string(APPEND pairs "{\"${file_name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "@pairs@" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

kernlight_part(format FOLDERS text format USES kernlight_zstd)
kernlight_part(code FOLDERS code mode options USES kernlight_format)
kernlight_part(ptx FOLDERS ptx USES kernlight_code)
kernlight_part(record FOLDERS record USES kernlight_code)
kernlight_part(cuda FOLDERS cuda hooks torch USES kernlight_record kernlight_cuda_headers)
kernlight_part(stream FOLDERS json import stream stats subprocess USES kernlight_format kernlight_zlib kernlight_sqlite)
kernlight_part(topics FOLDERS topics report USES kernlight_stream kernlight_code)
kernlight_part(outputs FOLDERS diff export repro viewer USES kernlight_topics kernlight_protozero)
# More would double the time of the build, for no faster report.
foreach(part code ptx stream topics outputs)
  target_compile_options(kernlight_${part} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()
kernlight_embed(kernlight_topics page report/page/*)
kernlight_embed(kernlight_outputs repro repro/template.py)

file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
add_library(kernlight SHARED ${library_sources})
add_library(kernlight::kernlight ALIAS kernlight)
target_link_libraries(kernlight PRIVATE kernlight_cuda)
target_include_directories(kernlight PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(kernlight PUBLIC cxx_std_20)
# Never unloaded: CUDA, NVTX and thread keys keep pointers into it.
target_link_options(kernlight PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map
                                      LINKER:-z,nodelete)
set_target_properties(kernlight PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${KERNLIGHT_STAGE}/lib)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(kernlight_command ${command_sources})
target_link_libraries(kernlight_command PRIVATE kernlight_outputs kernlight_ptx kernlight_cuda kernlight_cli11)
# Its work is in the other folders; this only shortens the build.
target_compile_options(kernlight_command PRIVATE -O1)
set_target_properties(kernlight_command PROPERTIES OUTPUT_NAME kernlight RUNTIME_OUTPUT_DIRECTORY ${KERNLIGHT_STAGE}/bin)
configure_file(../include/kernlight/device.cuh ${KERNLIGHT_STAGE}/include/kernlight/device.cuh COPYONLY)
