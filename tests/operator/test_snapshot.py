"""Which replicas count as running, and so what an MPI launcher may enter."""

from drover.model.job import Replica
from tests.harness.jobs import job, role
from tests.harness.kinds import SITE
from tests.operator.world import World


def running(world):
    return world.snapshot().running(world.made.kind, world.progress.attempt)


def enterable(world):
    children = world.made.kind.children(world.made.job, running(world), SITE)
    (rules,) = (each.fields["rules"] for each in children if each.resource.kind == "Role")
    return {name for rule in rules for name in rule["resourceNames"]}


def test_a_pod_that_poses_as_a_worker_opens_no_pod_of_that_workers_name():
    world = World(job("MPIJob", Launcher=role(), Worker=role(replicas=2)))
    assert enterable(world) == set()
    assert enterable(world.start()) == {"train-worker-0", "train-worker-1"}

    world.pods["worker-1"]["metadata"]["name"] = "impostor"
    assert enterable(world) == {"train-worker-0"}


def test_a_launcher_that_a_batch_job_made_runs_under_the_name_it_has():
    world = World(job("MPIJob", version="v2beta1", Launcher=role(), Worker=role())).start()
    world.pods["launcher-0"]["metadata"]["name"] = "train-launcher-x7k2p"
    assert set(running(world)) == {Replica("Launcher", 0), Replica("Worker", 0)}
    assert "Role" not in {each.resource.kind for each in world.made.all_children}
