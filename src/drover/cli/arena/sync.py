"""`--sync-mode` and its kin, as the code that a job is given."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

from drover.errors import InvalidInput
from drover.kinds.containers import literal
from drover.objects import sources
from drover.objects.jobpods import CODE_CONTAINER
from drover.objects.meta import Json
from drover.objects.sources import Way

MODES = {"git": (Way.GIT,), "rsync": (Way.RSYNC,), "hdfs": (Way.HDFS, Way.WEBHDFS)}

_EXAMPLES = {"git": "https://HOST/REPO.git", "rsync": "HOST::MODULE/PATH", "hdfs": "hdfs://HOST:PORT/PATH"}
_CREDENTIALS = re.compile(r"(?P<scheme>https?://)(?P<username>[^:/@]*)(:(?P<password>[^/]*))?@(?P<rest>.*)")
_VOLUME = "code-sync"
# For an image of the user's own. What varies reaches these as variables, never as part of the text.
_SCRIPTS = {
    "git": """helper='!f() { echo "username=$GIT_SYNC_USERNAME"; echo "password=$GIT_SYNC_PASSWORD"; }; f'
rm -rf "/code/$GIT_SYNC_DEST"
git -c credential.helper="$helper" clone --recursive ${GIT_SYNC_BRANCH:+--branch "$GIT_SYNC_BRANCH"} \\
  -- "$SYNC_SOURCE" "/code/$GIT_SYNC_DEST"
git -C "/code/$GIT_SYNC_DEST" checkout --quiet "${GIT_SYNC_REV:-HEAD}" --""",
    "rsync": 'rsync -av -- "$SYNC_SOURCE" /code',
    "hdfs": 'hdfs dfs -get "$SYNC_SOURCE" /code',
}


@dataclass(frozen=True, kw_only=True)
class Sync:
    annotations: Mapping[str, str] = field(default_factory=dict)
    pod: Json = field(default_factory=dict)
    container: Json = field(default_factory=dict)
    secret: Json | None = None


def read_sync(
    mode: str | None, source: str | None, image: str | None, *, name: str, working_dir: str, env: Mapping[str, str]
) -> Sync:
    if not mode:
        if source or image:
            raise InvalidInput(f"--sync-{'source' if source else 'image'} needs --sync-mode: git, rsync or hdfs.")
        return Sync()
    if not source:
        raise InvalidInput(f"--sync-mode {mode} needs --sync-source, such as {_EXAMPLES[mode]}.")
    folder = _repository_name(source) if mode == "git" else ""
    if image:
        return _in_own_image(mode, image, working_dir, {**env, "SYNC_SOURCE": source, "GIT_SYNC_DEST": folder})

    address, credentials = _split_credentials(mode, source, env)
    try:
        way = sources.read_source(address).way
    except InvalidInput as error:
        raise InvalidInput(f"--sync-source {error.message}.", f"Write it like {_EXAMPLES[mode]}") from None
    if way not in MODES[mode]:
        raise InvalidInput(f"--sync-source is no address for {mode}.", f"Write it like {_EXAMPLES[mode]}")

    annotations = {sources.CODE_ANNOTATION: address, sources.PATH_ANNOTATION: f"code/{folder}"}
    refs = (env.get("GIT_SYNC_REV"), env.get("GIT_SYNC_BRANCH")) if mode == "git" else ()
    if ref := next((each for each in refs if each and each != "HEAD"), None):
        annotations[sources.REF_ANNOTATION] = ref
    if not credentials:
        return Sync(annotations=annotations)
    annotations[sources.SECRET_ANNOTATION] = secret = f"{name}-sync-{secrets.token_hex(3)}"
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "stringData": credentials}
    return Sync(annotations=annotations, secret=body)


def _repository_name(source: str) -> str:
    name = re.split(r"[/:]", source.strip().rstrip("/"))[-1].partition(".git")[0]
    if name in ("", ".", ".."):
        raise InvalidInput("--sync-source does not end in a repository's name.", f"Write it like {_EXAMPLES['git']}")
    return name


def _split_credentials(mode: str, source: str, env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    variables = {
        "git": {"username": "GIT_SYNC_USERNAME", "password": "GIT_SYNC_PASSWORD"},
        "rsync": {"password": "RSYNC_PASSWORD"},
        "hdfs": {"username": "HADOOP_USER_NAME"},
    }
    found = {key: env[variable] for key, variable in variables[mode].items() if env.get(variable)}
    if written := _CREDENTIALS.fullmatch(source.strip()):
        found = {"username": unquote(written["username"]), "password": unquote(written["password"] or "")}
        return written["scheme"] + written["rest"], found
    return source, found


def _in_own_image(mode: str, image: str, working_dir: str, env: Mapping[str, str]) -> Sync:
    fetcher = {
        "name": CODE_CONTAINER,
        "image": image,
        "command": ["sh", "-ec", _SCRIPTS[mode]],
        "env": [{"name": name, "value": literal(value)} for name, value in env.items()],
        "volumeMounts": [{"name": _VOLUME, "mountPath": "/code"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return Sync(
        pod={"initContainers": [fetcher], "volumes": [{"name": _VOLUME, "emptyDir": {}}]},
        container={"volumeMounts": [{"name": _VOLUME, "mountPath": str(PurePosixPath(working_dir, "code"))}]},
    )
