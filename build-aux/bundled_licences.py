"""For build-aux/manylinux, in its environment: gives a repaired wheel the licences of all that it holds."""

import json
import re
import sys
import zipfile
from pathlib import Path

from hatch_build import declare_licences

GCC_RUNTIME = "GPL-3.0-or-later WITH GCC-exception-3.1"
# By conda-forge's packages. Their own fields are not all valid SPDX. CUDA's terms were declared by the build.
TERMS = {
    "hdf5": "LicenseRef-HDF5",
    "libaec": "BSD-2-Clause",
    "libzip": "BSD-3-Clause",
    "bzip2": "bzip2-1.0.6",
    "openssl": "Apache-2.0",
    "libgomp": GCC_RUNTIME,
    "libstdcxx-devel_linux-64": GCC_RUNTIME,
}
STATIC = {"hdf5"}
STATIC_WITH_CUDA = {"cuda-cudart-static_linux-64", "cuda-cccl_linux-64", "libstdcxx-devel_linux-64"}

records = [json.loads(file.read_text()) for file in Path(sys.prefix, "conda-meta").glob("*.json")]
packages = {record["name"]: record for record in records}
owners = {Path(file).name: record["name"] for record in records for file in record["files"]}


def licence_folder(package: str) -> Path:
    return Path(packages[package]["extracted_package_dir"], "info/licenses")


def licence_files(package: str) -> list[Path]:
    if TERMS.get(package) != GCC_RUNTIME:
        return sorted(licence_folder(package).iterdir())
    # GCC's packages have the exception's text, but not the GPL's.
    exception = Path(sys.prefix, "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION")
    return [exception, licence_folder("binutils_impl_linux-64") / "COPYING3"]


wheel = Path(sys.argv[1])
with zipfile.ZipFile(wheel) as archive:
    bundled = [file.name for file in zipfile.Path(archive, "farsum.libs/").iterdir()]
    (metadata,) = (archive.read(name) for name in archive.namelist() if name.endswith("/METADATA"))
shared = {owners[re.sub(r"-\w{8}\.so", ".so", name)] for name in bundled}  # auditwheel adds a hash to each
if unknown := shared - TERMS.keys():
    sys.exit(f"The wheel holds libraries of {sorted(unknown)}: add their licences to {__file__}")

has_cuda = re.search(rb"(?m)^License-Expression: .*NVIDIA", metadata)
held = sorted(shared | STATIC | (STATIC_WITH_CUDA if has_cuda else set()))
texts = {f"{name}/{file.name}": file.read_bytes() for name in held for file in licence_files(name)}
versions = "".join(f"{name} {packages[name]['version']} {packages[name]['build']}\n" for name in held)
texts["BUNDLED"] = (
    "This wheel holds unchanged code from these packages of conda-forge, whose recipes name their sources.\n"
    f"Each one's licence is in the folder of its name.\n\n{versions}"
).encode()
declare_licences(wheel, [TERMS[name] for name in held if name in TERMS], texts)
