from tests.cluster.conftest import cluster, namespace, shared_cluster

__all__ = ["cluster", "namespace", "shared_cluster"]
