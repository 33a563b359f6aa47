"""The Containerfile gets its files from the builder. Only how the image runs is written twice."""

import json
from pathlib import Path

from image import contents


def test_it_runs_the_image_as_the_builder_does():
    last_stage = (Path(__file__).parents[2] / "Containerfile").read_text().partition("FROM scratch\n")[2]
    said = dict(line.split(" ", 1) for line in last_stage.splitlines())
    assert said.pop("COPY") == "--from=build /image /"
    assert {
        "User": said.pop("USER"),
        "Env": said.pop("ENV").split(),
        "Cmd": json.loads(said.pop("CMD")),
        "Labels": dict(each.split("=") for each in said.pop("LABEL").split()),
    } == contents.CONFIG
    assert not said
