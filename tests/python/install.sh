#!/bin/sh
# install.sh WHEEL | git+URL: installs farsum in a new environment away from the checkout. With no compiler on the
# path, it then runs the README's examples there, and checks the wheel's licence.
# $PYTHON_WITH_TORCH may name a Python in which to try the package beside PyTorch too.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset FARSUM_LIBRARY LD_LIBRARY_PATH PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

python3 -m venv "$work/env"
"$work/env/bin/pip" wheel --quiet --no-deps --no-cache-dir --wheel-dir "$work" "$1"
cd "$work"
env/bin/pip install --quiet --no-compile farsum-*.whl hatchling
alone() { env PATH="$work/env/bin" "$@"; }

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{/^```/!p;}' "$root/README.md" >readme.py
grep -q farsum.evaluate readme.py
alone python readme.py
grep '^farsum eval ' "$root/README.md" >readme.sh
printf 'ATOM %s N MET 1 %s 0.0 0.0 %s 1.8\n' 1 0.0 1.0 2 3.0 -1.0 >protein.pqr
alone /bin/sh -e readme.sh

alone python -c 'import farsum; farsum.fmm3d.lfmm3d(eps=1e-3, sources=[[0], [0], [0]], charges=[1], pg=1)'
alone python -c 'import farsum, importlib.resources as r; assert (r.files(farsum) / "py.typed").is_file()'
case $1 in
*manylinux*) # it brings the libraries for these formats
  alone python -c 'import numpy as np; np.savez_compressed("in.npz", pos=np.eye(3), mass=np.ones(3))'
  gzip protein.pqr
  alone farsum eval protein.pqr.gz --energy
  alone farsum eval in.npz -o snapshot.hdf5
  alone farsum eval snapshot.hdf5 --energy | grep '^2\.12132' # 3 / sqrt(2)
  ;;
*) if command -v mpicc >/dev/null; then alone python -c 'import farsum; farsum._library.mpi_library()'; fi ;;
esac

if [ -n "${PYTHON_WITH_TORCH-}" ]; then
  env/bin/pip install --quiet --no-compile --no-deps --target site farsum-*.whl
  for first in farsum torch; do PYTHONPATH=site "$PYTHON_WITH_TORCH" "$root/tests/python/beside_torch.py" $first; done
fi
PYTHONPATH=$root/bindings/python env/bin/python -B "$root/tests/python/wheel_licence.py" farsum-*.whl
