"""A command on a real terminal, with a user who reads the screen and types."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time


class Terminal:
    def __init__(self, command, env, *, rows=24, columns=80):
        self._keys, self._device = os.openpty()
        self._unread = ""
        self.resize(rows, columns)
        self.modes_at_start = self.modes()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._device)
        self.process = subprocess.Popen(["setsid", "--ctty", *map(str, command)], env=env, **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)
        os.close(self._device)

    def modes(self):
        return termios.tcgetattr(self._device)

    def resize(self, rows, columns):
        fcntl.ioctl(self._keys, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def expect(self, pattern, timeout=90):
        """Read the screen up to the first match, and return that."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self._unread)):
            assert time.monotonic() < deadline, f"the screen shows no {pattern!r}, but {self._unread!r}"
            if select.select([self._keys], [], [], 0.2)[0]:
                self._unread += os.read(self._keys, 65536).decode(errors="replace")
            else:
                assert self.process.poll() is None, f"it ended with no {pattern!r}, but {self._unread!r}"
        self._unread = self._unread[match.end() :]
        return match
