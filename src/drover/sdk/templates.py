"""Has the API server judge a role's pod template, by a dry run, before the job is made."""

import re

from drover.errors import Forbidden, InvalidInput, NotFound
from drover.kube.client import Client
from drover.kube.errors import STRAY_FIELD
from drover.model.job import Role
from drover.objects.refusals import POD_SECURITY, remedy_for
from drover.objects.resources import PODS
from drover.objects.schema import suggestion
from drover.sdk.manifest import Document

_VERDICT = re.compile(r" is invalid: |strict decoding error: |cannot be handled as a Pod: ")
_FIELD = re.compile(r"\b(?:spec|metadata)(?:\.[A-Za-z]+|\[\d+\])+")
# The fields that a job would most miss. One of them misspelt is an error; any other stray field passes through.
_COMMON = """
    affinity args command env envFrom hostIPC hostNetwork imagePullPolicy imagePullSecrets initContainers lifecycle
    limits nodeSelector ports readOnly requests resources schedulerName securityContext
    serviceAccountName subPath tolerations value valueFrom volumeMounts volumes workingDir
""".split()  # noqa: SIM905


async def judge_template(client: Client, document: Document, role: Role, namespace: str) -> list[str]:
    """Raises InvalidInput. Returns warnings: of each field that Kubernetes will ignore, and of Pod Security."""
    verdict = await _dry_run(client, role, namespace, "Strict")
    strays = STRAY_FIELD.findall(verdict)
    for field in strays:
        name = field.rpartition(".")[2]
        if name not in _COMMON and (hint := suggestion(name, _COMMON, likeness=0.8)):
            raise InvalidInput(f"{_where(document, role, field)}: a pod template has no field {field}.", hint)
    warnings = [
        f"{_where(document, role, each)}: a pod template has no field {each}, so it has no effect." for each in strays
    ]
    verdict = await _dry_run(client, role, namespace, "Ignore") if strays else verdict
    if verdict.startswith(POD_SECURITY):  # Only a warning, since the namespace's level may yet be changed.
        return [*warnings, f"{document.where(role.path)}: the job will wait: its pod {verdict}. {remedy_for(verdict)}"]
    if verdict:
        raise InvalidInput(f"{_where(document, role, verdict)}: Kubernetes refuses this pod template: {verdict}")
    return warnings


async def _dry_run(client: Client, role: Role, namespace: str, validation: str) -> str:
    """What is wrong with the pod itself, if anything."""
    marks = {key: value for key, value in role.template.get("metadata", {}).items() if key in ("labels", "annotations")}
    pod = {"metadata": {**marks, "generateName": "pod-"}, "spec": {**role.template["spec"], "restartPolicy": "Never"}}
    try:
        await client.create(PODS, pod, namespace=namespace, params={"dryRun": "All", "fieldValidation": validation})
    except InvalidInput as error:
        *before, detail = _VERDICT.split(error.message)
        return detail if before else ""  # Otherwise a policy spoke, and it may judge the real pod differently.
    except (Forbidden, NotFound) as error:
        # Of other refusals the job will tell, since a quota may have room later.
        return "".join(error.message.partition(POD_SECURITY)[1:])
    return ""


def _where(document: Document, role: Role, text: str) -> str:
    named = _FIELD.search(text)
    steps = [int(step) if step.isdecimal() else step for step in re.findall(r"\w+", named[0] if named else "")]
    return document.where((*role.path, *steps))
