# shellcheck shell=bash
# Wheels for glibc 2.28, on x86_64 and aarch64, and a root with that glibc to test them in. ./dev reads this file.
# The compilers and libraries are conda-forge's. ARCH is x86_64 or aarch64, and the machine itself is x86_64.

can_be_portable() { command -v micromamba >/dev/null && [[ $(uname -m) == x86_64 ]]; }

# Sets `place`, `triple` and `python_version`, and installs the rest into $place.
portable_tools() {
  local arch=$1 platform=linux-${1/x86_64/64} header
  python_version=$("$venv/bin/python" -c 'import sys; print(*sys.version_info[:2], sep=".")')
  place=$root/build/portable/$arch-$python_version triple=$arch-conda-linux-gnu
  [[ -e $place/ready ]] && return
  step "a toolchain for $arch with glibc 2.28"
  rm -rf "$place" && mkdir -p "$place/headers"
  local create=(micromamba create --quiet --yes --log-level error --override-channels -c conda-forge)
  "${create[@]}" -p "$place/compiler" "gxx_impl_$platform=14.3" "sysroot_$platform=2.28"
  # Some later builds of SQLite would bring ICU into the wheel.
  "${create[@]}" -p "$place/target" --platform "$platform" "python=$python_version" zstd zlib libstdcxx 'libsqlite=3.52.0=h0*'
  for header in CLI fmt protozero xxhash.h; do ln -s "/usr/include/$header" "$place/headers"; done
  # The system's libstdc++ may be too old, so ours is linked in. It still takes each thread's list of exceptions from the
  # system's, because they are thrown in one library and caught in another. This stands for that one while linking.
  echo 'CXXABI_1.3 { __cxa_get_globals*; };' >"$place/shared.map"
  echo 'void __cxa_get_globals(void) {} void __cxa_get_globals_fast(void) {}' |
    "$place/compiler/bin/$triple-gcc" -xc - -shared -fPIC -o "$place/shared.so" \
      "-Wl,-soname,libstdc++.so.6,--version-script,$place/shared.map"
  cat >"$place/toolchain.cmake" <<TEXT
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $arch)
set(CMAKE_C_COMPILER "$place/compiler/bin/$triple-gcc")
set(CMAKE_CXX_COMPILER "$place/compiler/bin/$triple-g++")
set(CMAKE_PREFIX_PATH "$place/target")
set(CMAKE_INCLUDE_PATH "$place/headers")
set(CMAKE_CXX_STANDARD_LIBRARIES "\\"$place/shared.so\\" -static-libstdc++ -Wl,--exclude-libs,libstdc++.a" CACHE STRING "")
set(Python_INCLUDE_DIR "$place/target/include/python$python_version" CACHE PATH "" FORCE)
TEXT
  touch "$place/ready"
}

# portable ARCH COMMAND...: whatever it builds with CMake is for that processor and glibc.
portable() {
  portable_tools "$1"
  CMAKE_TOOLCHAIN_FILE=$place/toolchain.cmake _PYTHON_HOST_PLATFORM=linux-$1 \
    SETUPTOOLS_EXT_SUFFIX=.cpython-${python_version/./}-$1-linux-gnu.so AUDITWHEEL_LD_LIBRARY_PATH=$place/target/lib "${@:2}"
}

# in_old_root ARCH COMMAND...: it sees this checkout and /tmp, and no library of the machine's. Nothing outside its own
# namespaces changes. For aarch64 those need Linux 6.7 or later.
in_old_root() {
  portable_tools "$1"
  local new=$place/root
  if [[ ! -d $new ]]; then
    cp -a "$place/compiler/$triple/sysroot" "$new"
    mkdir -p "$new"/{bin,dev,proc,sys,tmp,mnt} "$new$root"
    cp /bin/busybox "$new/bin" && for each in $(busybox --list); do ln -sf ../../bin/busybox "$new/usr/bin/$each"; done
    ln -s busybox "$new/bin/sh"
    cp -a "$place"/target/lib/lib{stdc++,gcc_s,z}.so* "$new/usr/lib64"
    echo 'root:x:0:0::/tmp:/bin/sh' >"$new/etc/passwd"
  fi
  unshare --map-root-user --mount bash -ec '
    new=$1 arch=$2; shift 2
    if [[ $arch == aarch64 ]]; then
      mount -t binfmt_misc none "$new/mnt"
      cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$new/mnt/register"
    fi
    for each in /dev /proc /sys /tmp "$PWD"; do mount --rbind "$each" "$new$each"; done
    exec unshare --root "$new" --wd "$PWD" "$@"' - "$new" "$1" \
    /usr/bin/env -i "PATH=$place/target/bin:/usr/bin" HOME=/tmp LANG=C.UTF-8 "${@:2}"
}

# test_in_old_root ARCH "PACKAGES" PYTEST_ARGS...: with the wheel of ./dist.
test_in_old_root() {
  portable_tools "$1"
  step "tests with glibc 2.28 on $1"
  local site=$place/target/lib/python$python_version/site-packages minor platforms=(--platform "manylinux2014_$1")
  for minor in {17..28}; do platforms+=(--platform "manylinux_2_${minor}_$1"); done
  # shellcheck disable=SC2086
  pip install --quiet --disable-pip-version-check --no-compile --upgrade --target "$site" --only-binary :all: \
    "${platforms[@]}" dist/*"_$1.whl" pytest pytest-xdist $2
  in_old_root "$1" "KERNLIGHT_FAKE_CUDA=$place/build/stage/fake_cuda" \
    python -m pytest --quiet -p no:cacheprovider -n "$jobs" "${@:3}"
}

# test_portable ARCH [PYTEST_ARGS...]. The root has no compiler, browser or binutils.
test_portable() {
  apt_install busybox-static qemu-user-static
  portable_tools "$1"
  portable "$1" configure "${place#"$root/build/"}/build" -DKERNLIGHT_TESTS=ON
  cmake --build "$place/build" --target fake_cuda make_ranks
  (($# > 1)) || set -- "$1" tests/python/test_{collectives,commands,diff,fake_gpu,golden,hook_manager,hook_points,importers}.py \
    tests/python/test_{jax_traces,memory,metrics,nsys,proton_phases,query,ranks,scopes,sessions,steps,tables,torch_traces}.py
  # QEMU adds a thread to each process, and beside other threads CUPTI is not removed.
  [[ $1 == x86_64 ]] || set -- "$@" -k "not cupti_is_let_go and not cupti_is_not_removed_so_often"
  test_in_old_root "$1" "duckdb hypothesis msgpack pyarrow xxhash zstandard" "${@:2}"
}
