import pytest

from drover.kinds import addons
from drover.kinds.kind import Site
from drover.kinds.pods import build_pod
from drover.model.progress import Progress, State
from drover.objects.schema import InvalidField
from tests.harness.jobs import job, role, task, volcano_job
from tests.harness.kinds import SITE, Made

GIT = "https://git.example.test/team/app.git"
UPLOAD = f"upload:v1:{'a' * 64}:1500000"


def notes(**values):
    return {f"drover.dev/{key.replace('_', '-')}": value for key, value in values.items()}


def made(worker=None, site=SITE, **values):
    return Made(job(annotations=notes(**values), Worker=worker or role()), site)


def spec(result, pod="train-worker-0"):
    return result.pods[pod]["spec"]


def mounted(pod_spec, container=None):
    """By path, each mount's options and its volume."""
    volumes = {each["name"]: each for each in pod_spec.get("volumes", [])}
    mounts = (container or pod_spec["containers"][0]).get("volumeMounts", [])
    merged = ({**mount, **volumes[mount["name"]]} for mount in mounts)
    return {each["mountPath"]: {k: v for k, v in each.items() if k not in ("name", "mountPath")} for each in merged}


def companion(result, name):
    return result.children("Deployment")[f"train-{name}"]["spec"]["template"]


def on_claim(path, name="mine", **options):
    volumes = [{"name": "own", "persistentVolumeClaim": {"claimName": name}}]
    return role(volumeMounts=[{"name": "own", "mountPath": path, **options}], pod={"volumes": volumes})


@pytest.mark.parametrize(
    ("values", "key", "words"),
    [
        ({"code": ""}, "code", "not an address"),
        ({"code": "./app"}, "code", "local path"),
        ({"code": "file:///etc"}, "code", "not an address"),
        ({"code": "ext::-x"}, "code", "not an address"),
        ({"code": "--rsh=x::y"}, "code", "not an address"),
        ({"code": "ssh://-oOption/x"}, "code", "valid host"),
        ({"code": "git@host:-x"}, "code", "not an address"),
        ({"code": "https://[/x"}, "code", "valid host"),
        ({"code": "git://host/"}, "code", "nothing on it"),
        ({"code": f"{GIT}\n{GIT}"}, "code", "one line"),
        ({"code": "upload:v2:x"}, "code", "format 2"),
        ({"code": f"{UPLOAD}00"}, "code", "does not name an upload"),
        ({"code": GIT, "code_ref": "--upload-pack=x"}, "code-ref", "not the name of a branch"),
        ({"code": "s3://b/k", "code_ref": "main"}, "code-ref", "only to code from git"),
        ({"code": GIT, "code_secret": "Keys"}, "code-secret", "not the name of a Secret"),
        ({"code": GIT, "code_path": "../x"}, "code-path", "no .."),
        ({"code": GIT, "code_path": "/"}, "code-path", "below /"),
        ({"code": GIT, "data": "temp:/workspace/code"}, "data", "where the code goes"),
        ({"code_ref": "main"}, "code-ref", "no effect without drover.dev/code"),
        ({"data": "datset:a:/a"}, "data", "Did you mean dataset?"),
        ({"data": "claim:/a"}, "data", "claim:NAME"),
        ({"data": "claim:a/../b:/a"}, "data", "no .."),
        ({"data": "temp:scratch"}, "data", "absolute"),
        ({"data": "temp:/a, temp:/a/"}, "data", "two things at /a"),
        ({"data": "temp:/a," * 65}, "data", "limit is 64"),
        ({"shared_memory": "8GB"}, "shared-memory", "Such as 8Gi"),
        ({"shared_memory": "512m"}, "shared-memory", "at least 1Mi"),
        ({"tensorboard": "true"}, "tensorboard", "folder that the job writes"),
        ({"tensorboard": "/l", "tensorboard_service": "nodeport"}, "tensorboard-service", "Did you mean NodePort?"),
        ({"rdma": "yes"}, "rdma", '"true" or "false"'),
        ({"pull_secret": "a"}, "pull-secret", "Did you mean drover.dev/pull-secrets?"),
    ],
)
def test_a_wrong_annotation_is_named_with_its_rule(values, key, words):
    with pytest.raises(InvalidField) as refusal:
        made(**values)
    assert refusal.value.path == ("metadata", "annotations", f"drover.dev/{key}")
    assert words in str(refusal.value)


@pytest.mark.parametrize("address", ["https://me:precious@h/r", "https://precious@h/r", "https://h/r?token=precious"])
def test_credentials_in_an_address_are_refused_and_not_repeated(address):
    with pytest.raises(InvalidField) as refusal:
        made(code=address)
    assert "precious" not in str(refusal.value)


def test_an_annotation_of_a_later_release_is_refused_only_at_submit():
    with pytest.raises(InvalidField, match="not an annotation that Drover knows"):
        addons.refuse_unknown(made(carbon_budget="1").job)


def test_an_annotation_on_a_pod_template_is_pointed_out():
    worker = role()
    worker["template"]["metadata"] = {"annotations": notes(code=GIT)}
    with pytest.raises(InvalidField, match="Move it to the job's own metadata"):
        made(worker)


@pytest.mark.parametrize("values", [{"data": "temp:/workspace/code"}, {"code": GIT}])
def test_nothing_is_dropped_silently_for_a_mount_of_the_templates(values):
    with pytest.raises(InvalidField, match="Worker already mounts volume own"):
        made(on_claim("/workspace/code/"), **values)


def test_each_kind_of_data():
    data = "dataset:coco/2017:/coco:ro\r\nclaim:mine:/again\ntemp:/tmp/x, host:/mnt/ssd:/ssd, nfs:10.0.0.9:/exp:/nfs,"
    pod = spec(made(on_claim("/mine"), data=data))
    assert mounted(pod) == {
        "/mine": {"persistentVolumeClaim": {"claimName": "mine"}},
        "/coco": {"persistentVolumeClaim": {"claimName": "coco"}, "subPath": "2017", "readOnly": True},
        "/again": {"persistentVolumeClaim": {"claimName": "mine"}},
        "/tmp/x": {"emptyDir": {}},
        "/ssd": {"hostPath": {"path": "/mnt/ssd"}},
        "/nfs": {"nfs": {"server": "10.0.0.9", "path": "/exp"}},
        "/dev/shm": {"emptyDir": {"medium": "Memory"}},
    }
    assert sum("persistentVolumeClaim" in volume for volume in pod["volumes"]) == 2


@pytest.mark.parametrize("worker", [on_claim("/dev/shm"), role(pod={"hostIPC": True})])
def test_shared_memory_of_the_templates_own_is_left_alone(worker):
    assert all("emptyDir" not in volume for volume in spec(made(worker)).get("volumes", []))


@pytest.mark.parametrize(("compute", "size", "own"), [(20, "", False), (20, "1Gi", True), (0, "", True)])
def test_a_client_of_mps_is_left_its_daemons_shared_memory(compute, size, own):
    limits = {"drover.dev/card": 1, "drover.dev/card-memory": 1024, "drover.dev/card-compute": compute}
    worker, values = role(resources={"limits": limits}), {"shared_memory": size} if size else {}
    assert ("/dev/shm" in mounted(spec(made(worker, Site(image="drover", mps=True), **values)))) == own
    assert "/dev/shm" in mounted(spec(made(worker, **values)))


def test_rdma_goes_to_those_that_train():
    manifest = job("MPIJob", annotations=notes(rdma="true"), version="v2beta1", Launcher=role(), Worker=role(gpus=1))
    result = Made(manifest, Site(image="drover", rdma_resource="rdma/ib"))
    worker = spec(result)["containers"][0]
    assert worker["resources"] == {"limits": {"nvidia.com/gpu": 1, "rdma/ib": 1}, "requests": {"rdma/ib": 1}}
    assert worker["securityContext"] == {"capabilities": {"add": ["IPC_LOCK"]}}
    assert sum("rdma/ib" in str(pod) for pod in result.pods.values()) == 1


@pytest.mark.parametrize(
    ("working_dir", "path", "folder"),
    [(None, "", "/workspace/code"), ("/root", "code/app", "/root/code/app"), ("/app", ".", "/app"), (None, "/s", "/s")],
)
def test_where_the_code_lands(working_dir, path, folder):
    pod = spec(made(role(**({"workingDir": working_dir} if working_dir else {})), code=GIT, code_path=path))
    assert mounted(pod)[folder] == {"emptyDir": {}}
    assert pod["containers"][0]["workingDir"] == (working_dir or "/workspace")


def test_the_code_is_there_for_the_jobs_own_init_containers_in_any_kind():
    manifest = volcano_job(task("worker"), annotations=notes(code=UPLOAD))
    manifest["spec"]["tasks"][0]["template"]["spec"]["initContainers"] = [{"name": "pip", "image": "python"}]
    result = Made(manifest)
    first, second = (pod := spec(result))["initContainers"]
    assert (first["name"], first["image"]) == ("init-code", SITE.image)
    assert "/workspace/code" in mounted(pod, second)
    assert len(mounted(pod, first)["/var/run/drover-code-chunks"]["projected"]["sources"]) == 2
    assert result.children("Deployment") == {}


def test_the_revision_pins_later_pods_without_restarting_the_server():
    result, later = made(code=GIT), Progress.new()
    later.code_revision, later.state = "abc123", State.SUSPENDED
    children = {child.resource.kind: child for child in addons.children(result.job, later, SITE)}
    pod = build_pod(result.kind, result.job, next(result.job.members()), later, SITE)

    assert "--revision=abc123" in pod["spec"]["initContainers"][0]["args"]
    assert children["ConfigMap"].fields == {"data": {"revision": "abc123"}}
    assert children["Deployment"].fields == result.children("Deployment")["train-code-server"]
    assert not any(child.while_active for child in children.values())


def test_companions_follow_the_job_but_are_none_of_its_replicas():
    placed = {"tolerations": [{"key": "gpu"}], "imagePullSecrets": [{"name": "own"}], "hostNetwork": True}
    result = made(role(pod=placed), code="host::module/$(HOME)", tensorboard="/logs", pull_secrets="own, more")
    assert spec(result)["imagePullSecrets"] == [{"name": "own"}, {"name": "more"}]
    assert spec(result)["dnsPolicy"] == "ClusterFirstWithHostNet"
    assert "--source=host::module/$$(HOME)" in companion(result, "code-server")["spec"]["containers"][0]["args"]
    for name in ("code-server", "tensorboard"):
        pod = companion(result, name)
        assert pod["spec"]["tolerations"] == [{"key": "gpu"}]
        assert pod["spec"]["imagePullSecrets"] == [{"name": "own"}, {"name": "more"}]
        assert "drover.dev/role" not in pod["metadata"]["labels"]
        services = result.children("Service").items()
        matching = [each for each, s in services if s["spec"]["selector"].items() <= pod["metadata"]["labels"].items()]
        assert matching and all(each.startswith(f"train-{name}") for each in matching)  # noqa: PT018


def test_tensorboard_reads_a_claim_in_place_and_is_sent_the_logs_of_roles_without_it():
    manifest = job(annotations=notes(tensorboard="/out/tb"), Master=on_claim("/out", subPath="me"), Worker=role())
    result = Made(manifest)
    viewer = companion(result, "tensorboard")["spec"]["containers"][0]
    assert "--logdir_spec=shared:/var/run/drover-shared/me/tb,replicas:/var/run/drover-events" in viewer["args"]
    assert "initContainers" not in spec(result, "train-master-0")
    assert spec(result)["initContainers"][0]["name"] == "tensorboard-sender"


def test_logs_inside_the_codes_folder_are_sent_from_there_as_their_writer():
    pod = spec(made(role(securityContext={"runAsUser": 7}), code=UPLOAD, tensorboard="/workspace/code/runs"))
    sender = pod["initContainers"][1]
    assert [mount["name"] for mount in sender["volumeMounts"]] == ["drover-code"]
    assert "--folder=/var/run/drover-events/runs" in sender["args"]
    assert sender["securityContext"]["runAsUser"] == 7


@pytest.mark.parametrize(("given", "image"), [("", "site/board"), ("my/board", "my/board")])
def test_tensorboards_image(given, image):
    result = made(site=Site(image="drover", tensorboard_image="site/board"), tensorboard="/l", tensorboard_image=given)
    assert [each["image"] for each in companion(result, "tensorboard")["spec"]["containers"]] == [image, "drover"]


def test_workers_that_name_no_folder_get_the_code_where_the_launcher_has_it():
    made = Made(job("MPIJob", annotations=notes(code=GIT), Launcher=role(workingDir="/app"), Worker=role()))
    worker = made.pods["train-worker-0"]["spec"]["containers"][0]
    assert "/app/code" in [mount["mountPath"] for mount in worker["volumeMounts"]]


def test_code_cannot_land_inside_a_config_map():
    volumes = {"volumes": [{"name": "script", "configMap": {"name": "script"}}]}
    worker = role(workingDir="/app", volumeMounts=[{"name": "script", "mountPath": "/app"}], pod=volumes)
    with pytest.raises(InvalidField, match="inside Worker's read-only volume script"):
        Made(job(annotations=notes(code=GIT), Worker=worker))


def test_tensorboard_reaches_a_shared_volume_as_the_job_does():
    worker = role(pod={"securityContext": {"fsGroup": 7, "supplementalGroups": [8]}, "nodeSelector": {"rack": "a"}})
    annotations = {"drover.dev/data": "claim:out:/out", "drover.dev/tensorboard": "/out/logs"}
    board = Made(job(annotations=annotations, Worker=worker)).children("Deployment")["train-tensorboard"]
    spec = board["spec"]["template"]["spec"]
    assert (spec["securityContext"], spec["nodeSelector"]) == ({"supplementalGroups": [8, 7]}, {"rack": "a"})


def test_tensorboard_sees_a_volcano_jobs_own_volumes():
    volumes = [{"mountPath": "/out", "volumeClaimName": "out"}]
    made = Made(volcano_job(task("a"), volumes=volumes, annotations={"drover.dev/tensorboard": "/out/logs"}))
    board = made.children("Deployment")["train-tensorboard"]["spec"]["template"]["spec"]
    assert {"name": "shared", "persistentVolumeClaim": {"claimName": "out"}} in board["volumes"]


def test_the_sites_pull_secrets_go_only_where_drovers_image_runs():
    site = Site(image="drover:test", pull_secrets=("drover-registry",))
    with_code = made(site=site, code=GIT, pull_secrets="mine")
    both = [{"name": "mine"}, {"name": "drover-registry"}]
    assert (
        spec(with_code)["imagePullSecrets"] == companion(with_code, "code-server")["spec"]["imagePullSecrets"] == both
    )
    assert "imagePullSecrets" not in spec(made(site=site))
