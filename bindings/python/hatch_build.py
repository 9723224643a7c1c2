"""Lets pip call the Autotools build. $FARSUM_CONFIGURE holds any options for configure."""

import base64
import copy
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NO_AUTOTOOLS = """Building farsum from a git checkout needs Autotools and pkg-config. On Debian or Ubuntu:
    sudo apt-get install build-essential autoconf automake libtool pkg-config
An sdist or a wheel does not need them."""

# What a library that configure found brings into the binaries: CUDA's static runtime, Thrust and libcu++.
LICENCES = {
    "CUDA_LIBS": ["LicenseRef-NVIDIA-Proprietary", "Apache-2.0", "Apache-2.0 WITH LLVM-exception"],
    "FFTW_LIBS": ["GPL-2.0-or-later"],
}


def linked_licences(makefile: str) -> list[str]:
    found = (terms for name, terms in LICENCES.items() if re.search(rf"(?m)^{name} = *\S", makefile))
    return [each for terms in found for each in terms]


def record_of(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def declare_licences(wheel: Path, terms: list[str], texts: dict[str, bytes]) -> None:
    """A wheel's licence is that of all that it holds, which is known only after hatchling has fixed it."""
    with zipfile.ZipFile(wheel) as archive:
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
        files = {name: archive.read(name) for name in entries}
    (metadata,) = (name for name in files if name.endswith(".dist-info/METADATA"))
    folder = metadata.removesuffix("METADATA")

    def extend(field: re.Match[str]) -> str:
        expression = " AND ".join(dict.fromkeys([*field[1].split(" AND "), *terms]))
        return f"License-Expression: {expression}" + "".join(f"\nLicense-File: {name}" for name in texts)

    files[metadata] = re.sub(
        r"(?m)^License-Expression: (.*)", extend, files[metadata].decode(), count=1
    ).encode()
    files |= {f"{folder}licenses/{name}": text for name, text in texts.items()}
    record = f"{folder}RECORD"
    del files[record]
    files[record] = ("".join(record_of(*file) for file in files.items()) + f"{record},,\n").encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = copy.copy(entries.get(name, entries[metadata]))
            entry.filename = name
            archive.writestr(entry, data)


class Autotools(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="farsum-")
        self.work = Path(self.scratch.name, "build")
        self.work.mkdir()
        if self.target_name == "sdist":
            self.configure("--without-cuda")
            self.make("distdir", "distdir=dist")
            included = build_data["force_include"]
            present = set(included.values())  # hatchling brings the README, the licence and pyproject.toml
            shipped = (self.work / "dist").iterdir()
            included |= {str(entry): entry.name for entry in shipped if entry.name not in present}
            return
        # An editable install imports the package from the checkout, so its binaries go there.
        package = Path(self.root, "bindings/python/farsum") if version == "editable" else self.work
        self.install_into(package / "_native")
        if version != "editable":
            build_data["force_include"][str(package / "_native")] = "farsum/_native"
        # It needs this system's libraries. Only auditwheel, by bundling them, can make it manylinux.
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.target_name == "wheel":
            declare_licences(Path(artifact_path), linked_licences((self.work / "Makefile").read_text()), {})
        self.scratch.cleanup()

    def configure(self, *options: str) -> None:
        source = self.work.parent / "source"
        source.symlink_to(self.root)  # Automake refuses a path with spaces
        if not ((source / "configure").exists() and (source / "Makefile.in").exists()):
            if not all(map(shutil.which, ("autoreconf", "automake", "libtoolize", "pkg-config"))):
                raise SystemExit(NO_AUTOTOOLS)
            subprocess.run(["autoreconf", "--install"], cwd=source, check=True)
        command = ["sh", "../source/configure", "--disable-dependency-tracking", *options]
        subprocess.run(command, cwd=self.work, env={"CFLAGS": "-O2", **os.environ}, check=True)

    def make(self, *arguments: str) -> None:
        if Path(self.root, "PKG-INFO").exists():  # an sdist is up to date, whatever its files' times say
            arguments += ("ACLOCAL=:", "AUTOCONF=:", "AUTOMAKE=:")
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        # The binaries find each other within the bundle, as auditwheel needs them to.
        defaults = {"MAKEFLAGS": jobs, "LD_RUN_PATH": "$ORIGIN/../lib"}
        subprocess.run(["make", *arguments], cwd=self.work, env={**defaults, **os.environ}, check=True)

    def install_into(self, bundle: Path) -> None:
        # FFTW would put the wheel under the GPL, so it must be asked for.
        options = ["--without-fftw", *shlex.split(os.environ.get("FARSUM_CONFIGURE", ""))]
        # For the system's own folders libtool records no search path of its own in the binaries.
        folders = "--prefix=/usr", "--libdir=/usr/lib"
        self.configure(*options, *folders, "--enable-shared", "--disable-static", "--disable-fortran")
        self.make("install-exec", f"DESTDIR={self.work}")
        staged = self.work / "usr"
        shutil.rmtree(bundle, ignore_errors=True)
        (bundle / "include").mkdir(parents=True)  # for OpenMM's plug-in
        for header in "farsum.h", "farsum_molecules.h":
            shutil.copy(Path(self.root, "include", header), bundle / "include")
        # A wheel cannot hold links, so each library goes in once, under its soname.
        for file in staged / "bin/farsum", *staged.glob("lib/*.so.[0-9]"):
            (bundle / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, bundle / file.parent.name)
