# Each library comes from the system if it is there, and else from a pinned download.
include(FetchContent)
find_package(Threads REQUIRED)

set(KERNLIGHT_APT_LINE "sudo apt-get install libzstd-dev libfmt-dev libcli11-dev libxxhash-dev libsimdjson-dev")

# Sets <name>_SOURCE_DIR to the tagged sources, without configuring them.
function(kernlight_fetch name repository tag)
  find_package(Git QUIET)
  set(unreachable 1)
  if(FETCHCONTENT_FULLY_DISCONNECTED)
  elseif(EXISTS ${FETCHCONTENT_BASE_DIR}/${name}-src/.git)
    set(unreachable 0)
  elseif(GIT_FOUND)
    execute_process(COMMAND ${CMAKE_COMMAND} -E env GIT_TERMINAL_PROMPT=0 ${GIT_EXECUTABLE} ls-remote ${repository} ${tag}
                    TIMEOUT 30 RESULT_VARIABLE unreachable OUTPUT_QUIET ERROR_QUIET)
  endif()
  if(unreachable)
    message(FATAL_ERROR "${name} is not installed, and ${repository} cannot be reached. Run:\n  ${KERNLIGHT_APT_LINE}\n")
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Makes the target kernlight_<name> for a library that is used as headers alone.
function(kernlight_headers name header repository tag folder)
  find_path(KERNLIGHT_${name}_INCLUDE ${header})
  set(include ${KERNLIGHT_${name}_INCLUDE})
  if(NOT include)
    kernlight_fetch(${name} ${repository} ${tag})
    set(include ${${name}_SOURCE_DIR}/${folder})
  endif()
  add_library(kernlight_${name} INTERFACE)
  target_include_directories(kernlight_${name} SYSTEM INTERFACE ${include})
endfunction()

kernlight_headers(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11.git v2.4.2 include)
kernlight_headers(xxhash xxhash.h https://github.com/Cyan4973/xxHash.git v0.8.2 .)

# fmt is compiled in, so that the library in the user's process needs no libfmt.
kernlight_headers(fmt_headers fmt/format-inl.h https://github.com/fmtlib/fmt.git 10.2.1 include)
add_library(kernlight_fmt INTERFACE)
target_link_libraries(kernlight_fmt INTERFACE kernlight_fmt_headers)
# Clang 20 and later reject fmt 10's own compile-time checks.
target_compile_definitions(kernlight_fmt INTERFACE FMT_HEADER_ONLY $<$<CXX_COMPILER_ID:Clang>:FMT_CONSTEVAL=>)

# The shared one: Debian's libzstd.a is not position-independent.
find_path(KERNLIGHT_zstd_INCLUDE zstd.h)
find_library(KERNLIGHT_zstd_LIBRARY libzstd.so)
if(KERNLIGHT_zstd_INCLUDE AND KERNLIGHT_zstd_LIBRARY)
  add_library(kernlight_zstd INTERFACE)
  target_include_directories(kernlight_zstd SYSTEM INTERFACE ${KERNLIGHT_zstd_INCLUDE})
  target_link_libraries(kernlight_zstd INTERFACE ${KERNLIGHT_zstd_LIBRARY})
else()
  kernlight_fetch(zstd https://github.com/facebook/zstd.git v1.5.6)
  set(zstd_lib ${zstd_SOURCE_DIR}/lib)
  file(GLOB zstd_sources ${zstd_lib}/common/*.c ${zstd_lib}/compress/*.c ${zstd_lib}/decompress/*.c)
  add_library(kernlight_zstd STATIC ${zstd_sources})
  set_target_properties(kernlight_zstd PROPERTIES UNITY_BUILD OFF)
  target_compile_definitions(kernlight_zstd PRIVATE ZSTD_DISABLE_ASM)
  target_include_directories(kernlight_zstd SYSTEM PUBLIC ${zstd_lib})
endif()

find_package(simdjson QUIET)
if(simdjson_FOUND)
  add_library(kernlight_simdjson INTERFACE)
  target_link_libraries(kernlight_simdjson INTERFACE simdjson::simdjson)
else()
  kernlight_fetch(simdjson https://github.com/simdjson/simdjson.git v3.10.1)
  add_library(kernlight_simdjson STATIC ${simdjson_SOURCE_DIR}/singleheader/simdjson.cpp)
  target_include_directories(kernlight_simdjson SYSTEM PUBLIC ${simdjson_SOURCE_DIR}/singleheader)
endif()

# CUDA's headers, and nothing else of it: from the toolkit, or else from NVIDIA's wheels.
find_program(KERNLIGHT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
set(cuda_roots $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
if(KERNLIGHT_NVCC)
  get_filename_component(nvcc_root ${KERNLIGHT_NVCC}/../.. ABSOLUTE)
  list(APPEND cuda_roots ${nvcc_root})
endif()
find_package(Python 3.10 QUIET COMPONENTS Interpreter)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*(p + '/nvidia/cu13' for p in sys.path if p), sep=';', end='')"
                  OUTPUT_VARIABLE wheel_roots)
  list(APPEND cuda_roots ${wheel_roots})
endif()
if(KERNLIGHT_CUDA_ROOT)
  set(cuda_roots ${KERNLIGHT_CUDA_ROOT})
endif()

add_library(kernlight_cuda_headers INTERFACE)
foreach(root IN LISTS cuda_roots)
  foreach(cupti IN ITEMS ${root}/include ${root}/extras/CUPTI/include)
    if(NOT KERNLIGHT_CUDA_INCLUDE AND EXISTS ${cupti}/cupti_activity.h AND EXISTS ${root}/include/crt/host_defines.h
       AND EXISTS ${root}/include/nvtx3/nvToolsExt.h AND EXISTS ${root}/include/cuda.h)
      file(STRINGS ${root}/include/cuda.h recent_enough REGEX "^#define CUDA_VERSION 1[2-9]")
      if(recent_enough)
        set(KERNLIGHT_CUDA_INCLUDE ${root}/include ${cupti})
      endif()
    endif()
  endforeach()
endforeach()
if(NOT KERNLIGHT_CUDA_INCLUDE)
  message(FATAL_ERROR "The headers of CUDA 12 or later, with CUPTI and NVTX, were not found. Set KERNLIGHT_CUDA_ROOT to "
                      "a toolkit, or run:\n  pip install 'nvidia-cuda-cupti==13.0.*' 'nvidia-cuda-runtime==13.0.*' "
                      "'nvidia-cuda-crt==13.0.*' 'nvidia-nvtx==13.0.*'\n")
endif()
target_include_directories(kernlight_cuda_headers SYSTEM INTERFACE ${KERNLIGHT_CUDA_INCLUDE})
