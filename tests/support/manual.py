"""A reader of the manual, who saves the files that a page shows and types its commands."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import filterfalse, pairwise

import yaml
from typer.main import get_command
from typer.testing import CliRunner

from collector.bundled import bundled
from collector.cli import build
from collector.config.policy_file import load_policy
from collector.config.schema_file import load_schema
from collector.policy.declared import Policy
from tests.support.policies import policy_file, settings
from tests.support.service import TOKEN
from tests.support.sheets import fill_in

COMMAND_LINE = get_command(build())
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```|\n\n((?: {4}\S[^\n]*\n)+)", re.S | re.M)
SHELLS = ("sh", "console", "crontab")


def blocks(text):
    """Each block of code: its language, its text, and the last file that the prose before it names."""
    end = 0
    for found in BLOCK.finditer(text):
        files = re.findall(r"`([\w.-]+\.(?:yaml|yml|txt|csv|py))`", text[end : found.start()])
        end = found.end()
        yield "sh" if found[3] else found[1], found[3] or found[2], files[-1] if files else None


def command_lines(language, block):
    """Where a block has prompts, its other lines are output."""
    lines = [line.strip() for line in block.replace("\\\n", "").splitlines()]
    if language not in SHELLS:
        return [line for line in lines if re.match(r"(\$ )?collector ", line)]
    if language == "crontab":
        return [line.split(maxsplit=5)[5] for line in lines]
    return [line for line in lines if line.startswith("$ ")] or [
        line for line in lines if line[:1] not in "#"
    ]


def check_words(words, command=COMMAND_LINE):
    """The command and its options exist. Prose may leave out or abbreviate their values."""
    if words and words[0].isalpha() and words[0].islower() and hasattr(command, "commands"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        check_words(words[1:], command.commands[words[0]])
    else:
        assert {word for word in words if re.match("--[a-z]|-[a-z]$", word)} <= options_of(command), words


def options_of(command, *, deep=False):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
    return own.union(
        *(options_of(each, deep=True) for each in getattr(command, "commands", {}).values() if deep)
    )


def printed_by(*words):
    """In this process and the current folder, since importing would take most of each command's time."""
    done = CliRunner().invoke(build(words[0]), list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def rows_of(*words):
    return [json.loads(line) for line in printed_by(*words, "--json").splitlines()]


def with_loopback(policy):
    keys = yaml.safe_load(policy.read_text())
    return json.dumps(keys | {name: keys.get(name, {}) | section for name, section in settings().items()})


class Reader(ExitStack):
    def __init__(self, cli, sites, model, web):
        super().__init__()
        self.cli, self.folder, self.sites, self.model, self.web = cli, cli.folder, sites, model, web
        self.shown, self.truth = {}, {}  # what each command last printed; each URL's kind
        self._shell, self._sheet = [], None
        # In this order, so that no line keeps an address outside this machine.
        self.swaps = {
            "--sites 8765": "--sites 0",
            "8765": str(sites.server_port),
            "http://localhost:8080/v1": model.url,
            "https://shop.example/": sites.url("shop"),
            "example.org/review": sites.url("review"),
            "https://example.org/news/": sites.url("newspaper"),
            "https://example.org/": sites.url("newspaper"),
            "https://example.org": sites.url("newspaper"),
            "survey example.org": f"survey {sites.url('newspaper')}",
            " example.org": " newspaper.localhost",
        }

    def follow(self, text, cannot_run):
        for old, new in self.swaps.items():
            text = text.replace(old, new)
        for language, block, file in blocks(text):
            if lines := command_lines(language, block):
                for line in filterfalse(cannot_run, lines):
                    self.type(line)
            elif language == "python" and file and file.endswith(".py"):
                compile(block, file, "exec")
                (self.folder / file).write_text(block)
            elif language == "python":
                self.shown["python"] = self._process(sys.executable, "-c", block)
            elif language == "json":
                json.loads(block)
            elif language == "yaml":
                self._save_yaml(block, file)
            else:
                assert language in ("text", ""), f"nothing runs a block of {language}"
                if file:
                    (self.folder / file).write_text(block)

    def _save_yaml(self, block, file):
        """An example of a policy or a schema must load, also where no command uses it."""
        keys = yaml.safe_load(block)
        is_policy = isinstance(keys, dict) and keys.keys() <= Policy.model_fields.keys()
        path = self.folder / (file or "example.yaml")
        path.write_text(block)
        if "properties" in keys:
            load_schema(path)
        elif is_policy:
            load_policy(path)
        else:
            assert file, f"this is neither a policy nor a schema, and has no name:\n{block}"

    def type(self, line):
        if line.startswith("api"):
            self._call_the_service(line)
            return
        program, *words = shlex.split(line, comments=True)
        assert program == "collector", f"nothing runs this line: {line}"
        assert not re.search(r"\bexample\.(org|net|com)|\.example\b", " ".join(words)), line
        words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        words = [self._on_loopback(word) if word == "ai-training" else word for word in words]
        words += self._allow_loopback(words)
        if words[0] == "serve" or "--sites" in words:
            self._leave_running(words)
            return
        if "--erase" in words and "--yes" not in words:
            words.append("--yes")  # the reader's answer to its question
        elif words[:2] == ["review", "sample"]:
            self._sheet = self.folder / words[2]
        elif words[:2] == ["review", "score"]:
            self._fill_in(words)
        self.shown[words[0]] = printed_by(*words)
        if target:
            (self.folder / target).write_text(self.shown[words[0]])

    def _allow_loopback(self, words):
        """In the reader's own policy, or else in one that stands in for the defaults."""
        own = self.folder / "policy.yaml"
        if own.exists():
            own.write_text(with_loopback(own))
        elif words[0] in ("run", "check", "survey", "agent") and "--policy" not in words:
            return ["--policy", policy_file(self.folder / "loopback.yaml")]
        return []

    def _on_loopback(self, ready_policy):
        copy = self.folder / f"{ready_policy}.yaml"
        copy.write_text(with_loopback(bundled("policies") / copy.name))
        return copy.name

    def _fill_in(self, words):
        """As labellers would. The second of them doubts the first row, which leaves one to adjudicate."""

        def verdict(row):
            return {"kind": self.truth.get(row["url"], "shop"), "quality": "3"}.get(row["field"], "correct")

        if self._sheet.suffix == ".json":
            rows = [task["data"] for task in json.loads(self._sheet.read_text())]
            (self.folder / words[2]).write_text(json.dumps([row | {"verdict": verdict(row)} for row in rows]))
            return
        for before, name in pairwise(words):
            if name.endswith(".csv") and before != "--disagreements":
                blank = self.folder / name if before == "--adjudicated" else self._sheet
                fill_in(blank, self.folder / name, verdict, doubts_the_first="second" in name)

    def _leave_running(self, words):
        port = ["--port", "0"] if words[0] == "serve" else []
        server = self.cli.start(*words, *port, env=os.environ | {"COLLECTOR_TOKEN": TOKEN})
        self.callback(self._stop, server)
        self._address = server.stdout.readline().strip()
        assert self._address.startswith("http://"), server.stderr.read()

    def _stop(self, server):
        server.send_signal(signal.SIGINT)
        _, errors = server.communicate()
        assert server.returncode in (0, 130) and "Traceback" not in errors, errors

    def _call_the_service(self, line):
        line = line.replace("http://127.0.0.1:8750/", self._address)
        if line.startswith("api()"):
            self._shell.append(line.replace("curl ", "curl --fail-with-body "))
        else:
            script = "\n".join([f"COLLECTOR_TOKEN={TOKEN}", *self._shell, line])
            self.shown["api"] = self._process("bash", "-c", script)

    def _process(self, *words):
        ran = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        assert (ran.returncode, ran.stderr) == (0, ""), ran.stdout
        return ran.stdout
