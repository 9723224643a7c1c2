#!/bin/sh
# Makes an sdist, installs it in a new environment away from the checkout and with Autotools out of action,
# and runs the README's Python example and the command there.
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
pip install --quiet --no-compile hatchling
(cd "$root" && hatchling build --target sdist --directory "$work" >"$work/log")

mkdir broken
for tool in autoreconf autoconf aclocal automake libtoolize; do ln -s /bin/false broken/$tool; done
PATH=$work/broken:$PATH pip install --quiet --no-compile --no-cache-dir farsum-*.tar.gz

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{/^```/!p;}' "$root/README.md" >readme.py
grep -q farsum.evaluate readme.py
python readme.py
env/bin/farsum eval --generate cube -n 2000 --tol 1e-3 --verify
python -c 'import farsum; farsum.fmm3d.lfmm3d(eps=1e-3, sources=[[0], [0], [0]], charges=[1], pg=1)'
if command -v mpicc >/dev/null; then python -c 'import farsum; farsum._library.mpi_library()'; fi
python -c 'import farsum, importlib.resources as r; assert (r.files(farsum) / "py.typed").is_file()'
