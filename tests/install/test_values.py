"""Values on their way through the real Helm."""

import pytest

from drover.errors import InvalidInput, Misconfigured
from drover.version import VERSION

pytestmark = pytest.mark.slow

VALUES = "image:\n  repository: registry.test/drover\n\njobs: {tensorboardImage: registry.test/board}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_images_of_a_file_as_windows_saves_it(run, tmp_path, encoding):
    (file := tmp_path / "my, values.yaml").write_bytes(VALUES.replace("\n", "\r\n").encode(encoding))
    assert run("install", "--list-images", "-f", str(file)).split() == [
        f"registry.test/drover:{VERSION}",
        "registry.test/board",
    ]


def test_driver_images_are_listed_and_values_may_be_piped(run):
    values = "nvidiaDriver: {enabled: true, repository: mirror.test/driver, version: 570.86.15, systems: [rocky9]}"
    assert "mirror.test/driver:570.86.15-rocky9" in run("install", "--list-images", "-f", "-", input=values).split()


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["--list-images", "--set", "verbose"], "", "KEY=VALUE"),
        (["--list-images", "-f", "-"], "image: [", "refuses these values"),
        (["--list-images", "-f", "-"], "#" * 2**21, "larger than 1 MiB"),
        (["--list-images", "--set", "nvidiaDriver.enabled=true,agent.enabled=false"], "", "needs the agent"),
        (["--registry-user", "robot"], "\n", "needs a name and a password"),
    ],
    ids=range(5),
)
def test_bad_input_is_refused(run, arguments, stdin, words):
    with pytest.raises(InvalidInput, match=words):
        run("install", *arguments, input=stdin)


def test_a_missing_or_old_helm_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Misconfigured, match="no program `helm`"):
        run("install", "--list-images")
    (tmp_path / "helm").write_text("#!/bin/sh\necho v3.9.4+gdbc6d8e\n")
    (tmp_path / "helm").chmod(0o755)
    with pytest.raises(Misconfigured, match=r"v3\.9\.4.*too old"):
        run("install", "--list-images")
