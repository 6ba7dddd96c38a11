# shellcheck shell=bash disable=SC2034,SC2119,SC2120,SC2154
# Gets ./dev what it builds with: Debian's packages, or else conda-forge's. $root is the checkout.

product_packages=(g++ cmake ninja-build ccache pkg-config libonnx-dev libprotobuf-dev
  protobuf-compiler libhwy-dev libfmt-dev libspdlog-dev libcli11-dev libzip-dev libdw-dev
  libxxhash-dev nlohmann-json3-dev zlib1g-dev libjpeg-dev libpng-dev libwebp-dev libexif-dev
  libutf8proc-dev libtomlplusplus-dev libopenmpi-dev openmpi-bin)
python_packages=("${product_packages[@]}" python3-venv python3-dev)
run_packages=("${python_packages[@]}" libboost-test-dev libboost-program-options-dev)
test_packages=("${run_packages[@]}" time libgtest-dev libgmock-dev libbenchmark-dev libdnnl-dev
  ocl-icd-opencl-dev dpkg-dev file strace)
lint_packages=("${test_packages[@]}" git clang-22 clang-format-22 clang-tidy-22 libomp-22-dev)
sanitizer_packages=(clang-22 lld-22 llvm-22 libclang-rt-22-dev libomp-22-dev)

missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] || echo "$package"
  done
}

# Whether these packages are installed, or apt may be asked for them.
apt_can_provide() {
  command -v apt-get >/dev/null || return
  ((EUID == 0)) || [[ -z $(missing_packages "$@") ]] || { sudo -n true || sudo -v; } 2>/dev/null
}

install_from_apt() {
  local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y)
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends "${missing[@]}"
}

conda_build=$root/build/conda
conda_prefix=$conda_build/environment
conda_file=$root/environment.yml

# create_conda_environment [OPTION...]
create_conda_environment() {
  local tool
  # Their installers set these variables, and define a shell function that a script does not see.
  for tool in micromamba mamba conda "${MAMBA_EXE-}" "${CONDA_EXE-}"; do
    command -v "$tool" >/dev/null || continue
    "$tool" env create --yes --quiet --prefix "$conda_prefix" --file "$conda_file" "$@"
    return
  done
  echo "dev: conda-forge's packages need micromamba, mamba or conda on the PATH. Install one;" \
    "micromamba is a single file, and none of them needs root." >&2
  return 1
}

install_from_conda() {
  cmp -s "$conda_file" "$conda_prefix/environment.yml" && return
  # The build goes too. Packages keep their files' times, so Ninja would miss a new header.
  rm -rf "$conda_build"
  create_conda_environment
  cp "$conda_file" "$conda_prefix/environment.yml"
}

# conda_environment_of FOLDER PACKAGE...
conda_environment_of() {
  local conda_build=$1 conda_prefix=$1 conda_file=$1.yml
  sed '/^dependencies:/q' "$root/environment.yml" >"$conda_file"
  printf '  - %s\n' "${@:2}" >>"$conda_file"
  install_from_conda
}

# conda-forge builds its libraries for this one.
oldest_glibc=2.17

# Turns the functions here to the environment that wheels are built in.
use_wheel_environment() {
  local platform
  platform=linux-$(uname -m)
  conda_build=$root/build/wheel conda_prefix=$root/build/wheel/environment
  conda_file=$root/build/wheel.yml
  export CONDA_OVERRIDE_GLIBC=$oldest_glibc
  mkdir -p "$root/build"
  sed '/dev wheel/,$d' "$root/environment.yml" >"$conda_file"
  printf '  - %s\n' "sysroot_${platform/x86_64/64}=$oldest_glibc" 'auditwheel>=6.6' 'patchelf>=0.18' \
    wheel >>"$conda_file"
}

# Its compilers look in the environment by themselves, so this is all that activating it takes.
enter_conda_environment() {
  export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix
}

# A wheel that is imported before Abele would load the system's, which is too old for it.
load_conda_libstdcxx_in() {
  local site
  site=$("$1/bin/python" -c 'import site; print(site.getsitepackages()[0])')
  echo "import ctypes, sys; ctypes.CDLL(sys.base_prefix + '/lib/libstdc++.so.6')" >"$site/libstdcxx.pth"
}

# install_from_pip PYTHON FOLDER REQUIREMENTS [PIP_OPTION...]
install_from_pip() {
  cmp -s "$3" "$2/${3##*/}" && return
  [[ -x $2/bin/pip ]] || "$1" -m venv "$2"
  "$2/bin/pip" install --quiet -r "$3" "${@:4}"
  cp "$3" "$2"
}
