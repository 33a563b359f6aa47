"""The names by which an installed Drover is found. The chart gives them."""

USUAL_NAMESPACE = "drover-system"
PUBLIC_NAMESPACE = "kube-public"  # Where every user can find the administrator's settings.
SITE_NAME = "drover-site"  # A ConfigMap there, which every release has whatever its values.
OWN_LABELS = {"app.kubernetes.io/name": "drover"}
OWN_SELECTOR = ",".join(f"{key}={value}" for key, value in OWN_LABELS.items())
