"""What a user can do about a pod that the namespace's rules refuse."""

_RESTRICTED = (
    "Give each container a securityContext with runAsNonRoot: true, a runAsUser, allowPrivilegeEscalation: false, "
    "capabilities.drop: [ALL] and seccompProfile.type: RuntimeDefault, and use no host paths, NFS or RDMA."
)
ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"  # On a namespace, the level that its pods must meet.
POD_SECURITY = "violates PodSecurity"
_REMEDIES = {
    f'{POD_SECURITY} "restricted': _RESTRICTED,
    POD_SECURITY: "Take that out of the job, or ask an administrator for a namespace that allows it.",
    "exceeded quota": "It goes on once the ResourceQuota has room. Ask for less, or ask an administrator to raise it.",
    "failed quota": "State those amounts for every container, as with --cpu and --memory.",
    "usage per": "Keep within the namespace's LimitRange: kubectl describe limitrange",
}


def remedy_for(refusal: str) -> str:
    """Empty for a refusal that is not one of Kubernetes' own rules. A policy gives its remedy itself."""
    return next((remedy for words, remedy in _REMEDIES.items() if words in refusal), "")
