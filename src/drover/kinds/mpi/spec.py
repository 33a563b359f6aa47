"""One schema for MPIJob's four versions, and the form that they are all read into."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

import msgspec
from msgspec import field

from drover.kinds.kubeflow.spec import CommonSpec, ReplicaSpec
from drover.kinds.templates import Replicas, Template
from drover.objects.meta import Json
from drover.objects.schema import Count, Positive
from drover.objects.spellings import NVIDIA_GPU

LAUNCHER, WORKER = "Launcher", "Worker"


class Version(StrEnum):
    V1ALPHA1 = "v1alpha1"
    V1ALPHA2 = "v1alpha2"
    V1 = "v1"
    V2BETA1 = "v2beta1"


class Implementation(StrEnum):
    OPEN_MPI = "OpenMPI"
    INTEL = "Intel"
    MPICH = "MPICH"


class MPISpec(CommonSpec, kw_only=True):
    written_as: Annotated[
        Version | None, msgspec.Meta(description="The version that the job was created in. The API server sets it.")
    ] = None
    slots_per_worker: Positive | None = None
    mpi_implementation: Implementation | None = None

    # All but v1alpha1.
    mpi_replica_specs: Annotated[
        dict[str, ReplicaSpec] | None, msgspec.Meta(description="Launcher (one) and Worker.")
    ] = None

    # v1alpha2 and v1.
    main_container: str = ""
    mpi_distribution: Literal["OpenMPI", "IntelMPI", "MPICH"] | None = None

    # v2beta1.
    ssh_auth_mount_path: str = ""
    launcher_creation_policy: Literal["AtStartup", "WaitForWorkersReady"] = "AtStartup"
    run_launcher_as_worker: bool = False

    # v1alpha1, with what arena adds to it.
    template: Template | None = None
    replicas: Replicas | None = None
    gpus: Positive | None = None
    gpus_per_node: Positive | None = None
    processing_units: Positive | None = None
    processing_units_per_node: Positive | None = None
    processing_resource_type: str = NVIDIA_GPU
    launcher_on_master: bool = False
    launcher_resources: Json | None = None
    mounts_on_launcher: bool = True
    capitalized_backoff_limit: Count | None = field(default=None, name="BackoffLimit")  # As older arenas spell it.


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How an MPIJob's pods are wired together, whichever version it was written in."""

    version: Version
    implementation: Implementation
    slots: int
    launcher_works: bool  # It is the first host, and runs ranks too.
    least_workers: int  # The launcher waits until it can reach so many.
    wait_seconds: int  # For that long at most. With 0 it does not wait.
    main_container: str
    ssh_folder: str
