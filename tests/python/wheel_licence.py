"""For install.sh: the wheel that is named declares the licences of what its library holds."""

import base64
import csv
import hashlib
import os
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

from hatch_build import declare_licences


def licence_of(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        (record,) = (name for name in archive.namelist() if name.endswith("/RECORD"))
        for name, digest, _ in csv.reader(archive.read(record).decode().splitlines()):
            found = base64.urlsafe_b64encode(hashlib.sha256(archive.read(name)).digest()).decode()
            assert name == record or f"{digest}=" == f"sha256={found}", name
        return message_from_bytes(archive.read(record.replace("RECORD", "METADATA")))["License-Expression"]


wheel = Path(sys.argv[1])
with zipfile.ZipFile(wheel) as archive:
    library = Path(archive.extract("farsum/_native/lib/libfarsum.so.0", "unpacked"))
needs_fftw = b"libfftw3" in subprocess.check_output(["readelf", "-d", library])
licence = licence_of(wheel)
assert licence.startswith("BSD-3-Clause"), licence
assert needs_fftw == ("GPL" in licence) == ("--with-fftw" in os.environ["FARSUM_CONFIGURE"]), licence
assert (b"cudaErrorMemoryAllocation" in library.read_bytes()) == ("NVIDIA" in licence), licence

declare_licences(wheel, "CUDA_LIBS = \nFFTW_LIBS = -lfftw3\n")
assert licence_of(wheel) == f"{licence} AND GPL-2.0-or-later"
declare_licences(wheel, "CUDA_LIBS =  -lcudart_static\nFFTW_LIBS = \n")
assert licence_of(wheel).count("NVIDIA") == licence.count("NVIDIA") + 1
