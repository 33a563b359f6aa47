"""Huawei's AscendJob, and what MindCluster's labels and volumes mean on a job of any kind."""
