"""A resource whose CRD, being another project's, serves only another version."""

import pytest
from aiohttp import web

from drover.kinds.mpi.job import MPIJob
from drover.kube.errors import NotServed
from drover.objects.meta import Named

JOB = {"metadata": {"name": "a"}}


def unserved():
    return web.Response(status=404, text="404 page not found")


async def test_the_version_that_answers_is_found_and_then_asked_first(server):
    server.answers += [unserved(), JOB, JOB, unserved(), JOB, unserved(), unserved()]
    async with server.client() as client:
        await client.get(MPIJob.resource, "a", namespace="team", into=Named)
        assert client.served(MPIJob.resource).api_version == "kubeflow.org/v2beta1"
        await client.patch(MPIJob.resource, "a", {}, namespace="team")
        await client.delete(MPIJob.resource, "a", namespace="team")
        with pytest.raises(NotServed):
            await client.list(MPIJob.resource, into=Named)
    versions = [request.path.split("/")[3] for request in server.requests]
    assert versions == ["v1", "v2beta1", "v2beta1", "v2beta1", "v1", "v1", "v2beta1"]
