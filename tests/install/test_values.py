"""Values on their way through the real Helm."""

import pytest

from drover.errors import InvalidInput, Misconfigured
from drover.objects.duration import read_duration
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
        (["--list-images", "--set", "scheduler.replica=2"], "", "Did you mean scheduler.replicas?"),
        (["--list-images", "-f", "-"], "Agent: {mps: true}", "Did you mean agent?"),
        (["--list-images", "-f", "-"], "console: {enabled: 'false'}", "console/enabled"),
        (["--registry-user", "robot"], "\n", "needs a name and a password"),
        (["--dry-run", "-n", "Drover_System"], "", "cannot be the name of a namespace"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused(run, arguments, stdin, words):
    with pytest.raises(InvalidInput, match=words):
        run("install", *arguments, input=stdin)


@pytest.mark.parametrize(
    ("name", "value", "form"),
    [
        ("operator.nodeLostAfter", "30s", "a whole number with no unit"),
        ("scheduler.mendWithin", "90.5", "a whole number with no unit"),
        ("usage.idlePercent", "1.2.3", "a number with no unit"),
        ("usage.idleAfter", "30min", "a length of time"),
        ("console.session", "1w", "a length of time"),
    ],
)
def test_a_value_that_a_component_could_not_read_is_refused_with_its_form(run, name, value, form):
    with pytest.raises(InvalidInput, match=f"{name} takes {form}"):
        run("install", "--list-images", "--set", f"{name}={value}")


@pytest.mark.parametrize("duration", ["600", "1.5h", "1d12H", "1m30", "500ms"])
def test_the_chart_takes_the_durations_that_components_read(run, duration):
    assert read_duration(duration)
    assert run("install", "--list-images", "--set", f"usage.idleAfter={duration},usage.idlePercent=2.5").split()


def test_values_may_be_quoted_or_emptied_as_before_the_schema(run):
    values = """
    global: {anything: 1}
    image: {tag: 2, pullSecrets: [{name: mine}]}
    uploads: {budget: 1000000}
    queues: {enforce: "true"}
    operator: {replicas: "2", resources: {limits: {cpu: 1}}, nodeSelector: null}
    console: null
    agent: {tenants: "10", mps: "true", sharing: "false", memoryUnit: mib, gpuTypes: t4, xids: {109: Notice}}
    """
    assert run("install", "--list-images", "-f", "-", input=values).split() == ["drover:2"]


def test_a_missing_or_old_helm_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Misconfigured, match="no program `helm`"):
        run("install", "--list-images")
    (tmp_path / "helm").write_text("#!/bin/sh\necho v3.9.4+gdbc6d8e\n")
    (tmp_path / "helm").chmod(0o755)
    with pytest.raises(Misconfigured, match=r"v3\.9\.4.*too old"):
        run("install", "--list-images")
