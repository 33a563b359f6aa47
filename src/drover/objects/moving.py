"""The marks by which namespaces, nodes and running pods pass to Drover from what ran them before."""

from drover.objects.meta import Meta

MOVED_LABEL = "drover.dev/moved"  # On a namespace or a node. A part that is confined serves no others.
ADOPTED_ANNOTATION = "drover.dev/adopted"  # On a pod that was there before the operator took its job up.


def is_moved(meta: Meta | None) -> bool:
    return meta is not None and meta.labels.get(MOVED_LABEL) == "true"


def is_adopted(pod: Meta) -> bool:
    return ADOPTED_ANNOTATION in pod.annotations
