"""Child processes that never outlive their parent.

Each child runs in a process group of its own, out of reach of the terminal's Ctrl-C, so the
parent chooses the order in which they stop. The group is led by a guard: a shell that reads a
pipe from the parent and kills the group when the pipe closes. The kernel closes it however the
parent ends, `kill -9` included.
"""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from holdgate.schemas.errors import SetupError

LOOPBACK = "127.0.0.1"

# The kernel sends SIGHUP to an orphaned group that has a stopped member.
_GUARD = ("/bin/sh", "-c", "trap '' HUP; read _; kill -s KILL 0")
_TAIL_BYTES = 16 * 1024

_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port that is free now and that this process has not been given before."""
    while True:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


@contextmanager
def sole_holder(lock_file: Path, *, or_else: str) -> Iterator[None]:
    """Raises SetupError with `or_else` if another holds the lock. It dies with its process."""
    with lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(or_else) from None
        yield


class Child:
    """A command that can be started again once it has ended, from any event loop.

    Its output is appended to `log`. `env` is laid over this process's environment.
    """

    def __init__(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.name = name
        self.log = log
        self._argv = argv
        self._env = env or {}
        self._cwd = cwd
        self._process: subprocess.Popen[bytes] | None = None
        self._exit_code: Future[int] = Future()
        self._log_start = 0

    @property
    def pid(self) -> int:
        """The id of the command itself, as last started."""
        return self._started().pid

    @property
    def running(self) -> bool:
        return self._exit_code.running()

    async def start(self) -> None:
        if self.running:
            raise RuntimeError(f"{self.name} is already running")
        try:
            self._spawn()
        except OSError as error:
            raise SetupError(f"Could not start {self.name}: {error}") from error

    async def wait(self) -> int:
        """The exit code, or minus the signal that ended it. Cancelling leaves it running."""
        self._started()
        return await asyncio.wrap_future(self._exit_code)

    async def stop(self, *, grace_s: float = 10) -> None:
        """Ask it to end, and kill it after `grace_s` or if this call is cancelled."""
        if not self.running:
            return
        self._started().terminate()
        self._started().send_signal(signal.SIGCONT)  # A frozen process cannot act on SIGTERM.
        try:
            await asyncio.wait([asyncio.wrap_future(self._exit_code)], timeout=grace_s)
        finally:
            await self.kill()

    async def kill(self) -> None:
        if self.running:
            self._started().kill()
            await self.wait()

    def log_tail(self, lines: int = 20) -> str:
        """The end of what it has written since it was last started."""
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])

    def _started(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError(f"{self.name} has not been started")
        return self._process

    def _spawn(self) -> None:
        # Not asyncio's subprocesses: they belong to one loop, and uvloop's cannot join a group.
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            guard = subprocess.Popen(
                _GUARD, stdin=subprocess.PIPE, stdout=log, stderr=log, process_group=0
            )
            try:
                self._process = subprocess.Popen(
                    self._argv,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, **self._env},
                    cwd=self._cwd,
                    process_group=guard.pid,
                )
            except BaseException:
                guard.communicate()
                raise
        self._exit_code = Future()
        self._exit_code.set_running_or_notify_cancel()
        threading.Thread(
            target=_reap, args=(self._process, guard, self._exit_code), daemon=True
        ).start()


def _reap(
    process: subprocess.Popen[bytes], guard: subprocess.Popen[bytes], exit_code: Future[int]
) -> None:
    code = process.wait()
    guard.communicate()  # Closing its pipe ends whatever the command itself had started.
    exit_code.set_result(code)
