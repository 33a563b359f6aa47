"""What a Queue's status counts."""

from drover.engine.cycle import schedule
from drover.model.terms import Terms
from drover.scheduler.queuestatus import count_work
from tests.engine.builders import key, pod, shape
from tests.engine.office import Office, queue


def test_jobs_other_gangs_and_lone_pods_each_count_as_one():
    office = Office(queue("parent"), queue("q", parent="parent"), nodes=1)
    cluster = office.cluster
    office.submit("job", 1, 2, queue="q")
    office.submit("of-another-kind", 1, 2, queue="q")
    office.submit("too-large", 8, 2, queue="q")
    notebook, waiting = (pod(name, shape(3), terms=Terms(queue="q")) for name in ("notebook", "waiting"))
    office.add(notebook, waiting)
    schedule(cluster)

    counted = count_work(cluster, {key("job"): "Running"})
    assert counted["q"] == counted["parent"] == {"Running": 3, "Pending": 2}

    for each in (notebook, waiting):
        cluster.remove_pod(each.uid)
    assert count_work(cluster, {key("job"): "Running"})["q"] == {"Running": 2, "Pending": 1}
    assert not cluster.books.lone
