"""The parts of a CustomResourceDefinition."""

from collections.abc import Sequence

from drover.objects.installation import OWN_LABELS
from drover.objects.meta import Json
from drover.objects.resources import Resource


def definition(
    resource: Resource, versions: Sequence[Json], *, short_names: Sequence[str] = (), categories: Sequence[str] = ()
) -> Json:
    """Objects are stored in the resource's own version."""
    names: Json = {"kind": resource.kind, "singular": resource.kind.lower(), "plural": resource.plural}
    names |= {key: list(value) for key, value in (("shortNames", short_names), ("categories", categories)) if value}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(resource), "labels": dict(OWN_LABELS)},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": names,
            "versions": [{**each, "storage": each["name"] == resource.version} for each in versions],
        },
    }


def version(name: str, description: str, fields: Json, columns: Sequence[Json], subresources: Json) -> Json:
    head = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    schema = {"description": description, "type": "object", "properties": head | fields}
    return {
        "name": name,
        "served": True,
        "additionalPrinterColumns": list(columns),
        "subresources": subresources,
        "schema": {"openAPIV3Schema": schema | ({"required": ["spec"]} if "spec" in fields else {})},
    }


def column(name: str, path: str, form: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": form, "jsonPath": path} | ({"priority": 1} if wide else {})


AGE = column("Age", ".metadata.creationTimestamp", "date")
