"""The folder that a run leaves, from which a violation can be understood after the cluster has gone."""

import contextlib
import json
import shutil
import threading
from datetime import UTC, datetime

from tests.chaos.checker.api import Away
from tests.chaos.checker.watcher import SYSTEM


class Record:
    def __init__(self, folder, home, namespace, say):
        self._folder, self._home, self._namespace, self._say = folder, home, namespace, say
        self._files, self._lock = contextlib.ExitStack(), threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        self._journal = self._files.enter_context((folder / "journal.txt").open("w", buffering=1))
        self.history = self._files.enter_context((folder / "history.jsonl").open("w", buffering=1))
        self._logs = {}

    def note(self, text):
        line = f"{datetime.now(UTC):%H:%M:%S.%f}"[:-3] + f" {text}"
        with self._lock:
            self._journal.write(line + "\n")
            self._say(line)
            self._hold_logs()

    def close(self, api):
        (logs := self._folder / "logs").mkdir(exist_ok=True)
        with self._files, self._lock:
            self._hold_logs()
            for path, file in self._logs.items():
                (logs / f"{path.parts[-3].split('_')[1]}.{path.name}").write_bytes(file.read())
        for source, target in (("logs", logs), (f"volumes/{self._namespace}", self._folder / "reports")):
            with contextlib.suppress(OSError):
                shutil.copytree(self._home / source, target, dirs_exist_ok=True)
        for ledger in self._home.glob("nodes/*/root/var/lib/drover/*.json"):
            shutil.copy(ledger, self._folder / f"{ledger.relative_to(self._home).parts[1]}.{ledger.name}")
        with contextlib.suppress(Away):
            events = api.ask("GET", "/api/v1/events")["items"]
            (self._folder / "events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in events))

    def _hold_logs(self):
        """A kubelet deletes the log of a container that is gone, but a file that is open can still be read."""
        for path in self._home.glob(f"nodes/*/root/var/log/pods/{SYSTEM}_*/*/*.log"):
            if path not in self._logs:
                with contextlib.suppress(FileNotFoundError):
                    self._logs[path] = self._files.enter_context(path.open("rb"))
