"""The short cut that lists take gives what reading each job in full does."""

from pathlib import Path

import msgspec
import pytest
import yaml

from drover.kinds.table import kind_of
from drover.objects.jobs import JobObject
from drover.sdk.outline import Outline, outline, read_outline
from tests.harness.jobs import job, role

EXAMPLES = Path(__file__).parents[2] / "examples"


def both_ways(manifest):
    kind, stored = kind_of(manifest["apiVersion"], manifest["kind"]), msgspec.convert(manifest, JobObject)
    return outline(kind, stored), read_outline(kind, stored)


def agreeing(folder):
    count = 0
    for file in sorted(folder.rglob("*.yaml")):
        try:
            documents = [each for each in yaml.safe_load_all(file.read_text()) if isinstance(each, dict)]
            pairs = [both_ways(each) for each in documents if kind_of(each.get("apiVersion", ""), each.get("kind"))]
        except (yaml.YAMLError, msgspec.ValidationError):
            continue  # A template, or an object that no API server would store.
        assert [brief for brief, full in pairs if full] == [full for _, full in pairs if full], file
        count += len(pairs)
    return count


def test_on_the_examples():
    assert agreeing(EXAMPLES) > 10


@pytest.mark.slow
def test_on_public_manifests(shared):
    assert agreeing(shared / "manifests") > 10


def test_terms_and_shares_are_found_wherever_they_stand():
    share = {"limits": {"drover.dev/card": 1, "drover.dev/card-memory": 4096}}
    worker = role(replicas=3, resources=share, pod={"priorityClassName": "high"})
    brief, full = both_ways(job(annotations={"scheduling.volcano.sh/queue-name": "vision"}, Worker=worker))
    assert brief == full
    assert (brief.cards, brief.share.memory_mib, brief.queue, brief.priority_class) == (3, 4096, "vision", "high")


@pytest.mark.parametrize("template", [{}, {"spec": []}, {"spec": {"containers": [7]}}, {"spec": {"containers": "x"}}])
def test_a_broken_template_is_an_empty_outline(template):
    manifest = job(Worker=role())
    manifest["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = template
    assert both_ways(manifest) == (Outline(), None)
