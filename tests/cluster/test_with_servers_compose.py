"""The compose file, as docker-compose reads it. That needs no Docker engine, and runs no image."""

import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import typer

from collector.cli import build
from collector.config.cluster import NEEDED
from tests.support.servers import program

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {"POSTGRES_PASSWORD": "one", "ARCHIVE_SECRET": "two", "COLLECTOR_TOKEN": "three"}


def config(secrets):
    command = [program("docker-compose"), "-f", FILE, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, env=secrets, capture_output=True, text=True)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    refusal = config(SECRETS | {name: ""})
    assert refusal.returncode and name in refusal.stderr


def test_the_recipe_leaves_a_policy_to_mount_and_passes_keys_on(tmp_path):
    shutil.copy(FILE, tmp_path)
    shutil.copytree(FILE.parent / "policies", tmp_path / "policies")
    recipe = re.search(
        r"```sh\n(.*?)^docker compose", (FILE.parent / "docs/deploy.md").read_text(), re.S | re.M
    )
    subprocess.run(["sh", "-ec", f"umask 077\n{recipe[1]}"], cwd=tmp_path, check=True)
    with (tmp_path / ".env").open("a") as file:
        file.write("COLLECTOR_PROXY_LOGIN='http://ada:a#b@proxy:3128'\n")
    command = [program("docker-compose"), "config", "--format", "json"]
    shown = subprocess.check_output(command, cwd=tmp_path, env={"COLLECTOR_MODEL_KEY": "key"})

    services = json.loads(shown)["services"]
    (policy,) = (Path(each["source"]) for each in services["service"]["volumes"] if each["type"] == "bind")
    assert (
        policy.samefile(tmp_path / "policy.yaml")
        and policy.is_file()
        and policy.stat().st_mode & stat.S_IROTH
    )
    for environment in (services[name]["environment"] for name in ("service", "worker")):
        assert environment["COLLECTOR_MODEL_KEY"] == "key"
        assert environment["COLLECTOR_PROXY_LOGIN"] == "http://ada:a#b@proxy:3128"


def test_only_the_service_is_published_and_its_commands_parse():
    services = json.loads(config(SECRETS).stdout)["services"]
    published = [(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", ())]
    assert published == [("service", "127.0.0.1")]
    assert all(each["healthcheck"]["test"] for each in services.values())
    assert services["worker"]["deploy"]["replicas"] == 2
    commands = typer.main.get_command(build()).commands
    for name in ("service", "worker"):
        command, *words = services[name]["command"]
        commands[command].make_context(command, words)
        assert set(NEEDED) <= services[name]["environment"].keys()


def test_a_gateway_and_a_proxy_are_passed_on_but_the_servers_are_reached_directly():
    given = {"ANTHROPIC_BASE_URL": "https://gateway.example", "HTTPS_PROXY": "http://proxy.example:3128"}
    services = json.loads(config(SECRETS | given | {"NO_PROXY": "intranet.example"}).stdout)["services"]
    for environment in (services[name]["environment"] for name in ("service", "worker")):
        assert given.items() <= environment.items()
        assert environment["NO_PROXY"] == environment["no_proxy"]
        assert {"127.0.0.1", "seaweedfs", "temporal", "intranet.example"} <= set(
            environment["NO_PROXY"].split(",")
        )


def test_models_are_shared_and_the_working_folder_outlasts_its_container():
    services = json.loads(config(SECRETS).stdout)["services"]
    service, worker = (
        {each["target"]: each["source"] for each in services[name]["volumes"]}
        for name in ("service", "worker")
    )
    assert service["/home/collector/.cache"] == worker["/home/collector/.cache"]
    assert re.search(r"^WORKDIR (.+)", (FILE.parent / "Dockerfile").read_text(), re.M)[1] in service
