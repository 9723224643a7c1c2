"""Runs the processes of peers.py or pme.py: all get ready at once, and then each has the GPU to itself."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

JAX_SETTINGS = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_enable_triton_gemm=false",  # cuBLAS's products need no compiling
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
}


class Entrant:
    """A script that prints a line when ready, and its results when told to. Leaving its context ends it."""

    def __init__(self, script: str, *arguments: object) -> None:
        self.name = " ".join(map(str, (script, *arguments)))
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).resolve().with_name(script), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=JAX_SETTINGS | dict(os.environ),
        )

    def __enter__(self) -> "Entrant":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def next_line(self, deadline: float) -> str:
        """Empty if the process failed or missed the deadline; it has then ended."""
        assert self.process.stdout
        waiting = select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]
        line: str = self.process.stdout.readline() if waiting else ""
        if not line:
            trouble = "failed" if waiting else "ran out of time"
            print(f"{self.name} {trouble}", file=sys.stderr)
            self.stop()
        return line

    def measure(self, limit: float) -> Any:
        """What the script found, or None."""
        print("go", file=self.process.stdin, flush=True)
        line = self.next_line(time.monotonic() + limit)
        self.stop()
        return json.loads(line) if line else None
