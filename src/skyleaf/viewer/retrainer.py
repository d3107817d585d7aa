"""`skyleaf retrain` behind the page's button, in a process of its own so that the page stays alive."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from skyleaf.errors import SkyleafError


class Retrainer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._started, self._message = 0.0, ""

    def start(self, minutes: float, include_random: bool) -> None:
        if self.status()["running"]:
            raise SkyleafError("Retraining is under way; wait for it, or stop it.")
        command = [
            sys.executable,
            "-P",
            "-m",
            "skyleaf",
            "retrain",
            str(self._folder),
            f"--minutes={minutes}",
        ]
        self._said, self._errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._started, self._message = time.monotonic(), ""
        self._process = subprocess.Popen(
            command + ["--include-random"] * include_random,
            stdin=subprocess.DEVNULL,
            stdout=self._said,
            stderr=self._errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        )

    def status(self) -> dict[str, Any]:
        """Whether it is `running`, for how many `seconds`, and the `message` that it ended with."""
        if self._process and (code := self._process.poll()) is not None:
            stream = self._errors if code else self._said
            stream.seek(0)
            lines = stream.read().decode(errors="replace").strip().splitlines() or [
                f"It ended with code {code}."
            ]
            self._finish(lines[-1] if code else lines[0])
        seconds = time.monotonic() - self._started if self._process else 0
        return {"running": self._process is not None, "seconds": round(seconds), "message": self._message}

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._finish(
                "Retraining was stopped; started again with the same settings, it goes on from there."
            )

    def _finish(self, message: str) -> None:
        self._said.close()
        self._errors.close()
        self._process, self._message = None, message
