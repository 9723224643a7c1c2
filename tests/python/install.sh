#!/bin/sh
# Makes an sdist, installs it in a new environment away from the checkout and with Autotools out of action,
# runs the README's Python example and the command there, and checks that the wheel could be published.
# Unless the caller says otherwise, it builds quickly: without CUDA, and hardly optimised.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset FARSUM_LIBRARY LD_LIBRARY_PATH PYTHONPATH
export FARSUM_CONFIGURE="${FARSUM_CONFIGURE---without-cuda CFLAGS=-Og}" PIP_DISABLE_PIP_VERSION_CHECK=1

python3 -m venv env
PATH=$work/env/bin:$PATH
pip install --quiet --no-compile hatchling auditwheel patchelf
(cd "$root" && hatchling build --target sdist --directory "$work" >"$work/log")

mkdir broken
for tool in autoreconf autoconf aclocal automake libtoolize; do ln -s /bin/false broken/$tool; done
PATH=$work/broken:$PATH pip wheel --quiet --no-deps --no-cache-dir farsum-*.tar.gz
pip install --quiet --no-compile farsum-*.whl

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{/^```/!p;}' "$root/README.md" >readme.py
grep -q farsum.evaluate readme.py
python readme.py
env/bin/farsum eval --generate cube -n 2000 --tol 1e-3 --verify
python -c 'import farsum; farsum.fmm3d.lfmm3d(eps=1e-3, sources=[[0], [0], [0]], charges=[1], pg=1)'
if command -v mpicc >/dev/null; then python -c 'import farsum; farsum._library.mpi_library()'; fi
python -c 'import farsum, importlib.resources as r; assert (r.files(farsum) / "py.typed").is_file()'

auditwheel repair --exclude 'libmpi.so*' farsum-*.whl 2>log || { cat log && exit 1; }
pip install --quiet --no-compile --no-deps --force-reinstall wheelhouse/farsum-*manylinux*.whl
python readme.py
env/bin/farsum eval --generate cube -n 2000 --tol 1e-3 --verify
PYTHONPATH=$root/bindings/python python -B "$root/tests/python/wheel_licence.py" farsum-*.whl
