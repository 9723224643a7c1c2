"""For install.sh: the wheel that is named declares the licences of what it holds."""

import base64
import csv
import hashlib
import os
import subprocess
import sys
import zipfile
from email import message_from_bytes
from email.message import Message
from pathlib import Path

from hatch_build import declare_licences, linked_licences


def metadata_of(wheel: Path) -> Message:
    with zipfile.ZipFile(wheel) as archive:
        (record,) = (name for name in archive.namelist() if name.endswith("/RECORD"))
        digests = {name: digest for name, digest, _ in csv.reader(archive.read(record).decode().splitlines())}
        assert digests.keys() == set(archive.namelist())
        for name in digests.keys() - {record}:
            found = base64.urlsafe_b64encode(hashlib.sha256(archive.read(name)).digest()).decode()
            assert f"{digests[name]}=" == f"sha256={found}", name
        metadata = message_from_bytes(archive.read(record.replace("RECORD", "METADATA")))
        for name in metadata.get_all("License-File", []):
            assert archive.read(record.replace("RECORD", f"licenses/{name}")), name
        return metadata


wheel = Path(sys.argv[1])
with zipfile.ZipFile(wheel) as archive:
    library = Path(archive.extract("farsum/_native/lib/libfarsum.so.0", "unpacked"))
    has_hdf5 = b"H5FD_sec2_open" in archive.read("farsum/_native/bin/farsum").replace(b"FD__", b"FD_")
    names = " ".join(archive.namelist())
needs_fftw = b"libfftw3" in subprocess.check_output(["readelf", "-d", library])
licence = metadata_of(wheel)["License-Expression"]
assert licence.startswith("BSD-3-Clause"), licence
assert (
    needs_fftw == ("GPL-2.0" in licence) == ("--with-fftw" in os.environ.get("FARSUM_CONFIGURE", ""))
), licence
assert (b"cudaErrorMemoryAllocation" in library.read_bytes()) == ("NVIDIA" in licence), licence
assert (
    ("farsum.libs/libgomp" in names) == ("GCC-exception" in licence) == ("libgomp/COPYING3" in names)
), licence
assert has_hdf5 == ("HDF5" in licence) == ("hdf5/COPYING" in names), licence

for makefile, expected in (
    ("CUDA_LIBS = \nFFTW_LIBS = -lfftw3\n", "GPL-2.0-or-later"),
    ("CUDA_LIBS =  -lcudart_static\nFFTW_LIBS = \n", "LicenseRef-NVIDIA-Proprietary"),
):
    terms = linked_licences(makefile)
    assert terms[0] == expected
    declare_licences(wheel, terms, {})
    before, licence = licence, metadata_of(wheel)["License-Expression"]
    assert sorted(licence.split(" AND ")) == sorted({*before.split(" AND "), *terms}), licence
