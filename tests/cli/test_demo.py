"""The command as a user runs it, with its own broker."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

HOLDGATE = [sys.executable, "-m", "holdgate"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


def holdgate(folder, *arguments):
    done = subprocess.run([*HOLDGATE, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sql(folder, query):
    lines = holdgate(folder, "sql", query, "--format", "JSONEachRow").splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def story(folder):
    return holdgate(folder, "demo")


def test_the_demo_tells_the_whole_story(story, folder):
    assert "scripted stand-in" in story
    assert re.findall(r"→ (.*)|(Mails sent: \d)", story) == [
        ("allowed", ""),
        ("executed", ""),
        ("pending_review (external_recipient, confidential_attachment)", ""),
        ("denied (no_read_access)", ""),
        ("pending_review (beyond_request)", ""),
        ("pending_review (external_recipient, confidential_attachment, resource_changed)", ""),
        ("", "Mails sent: 0"),
        ("executed", ""),
        ("", "Mails sent: 1"),
        ("unavailable (verdict_unavailable)", ""),
        ("allowed", ""),
        ("executed", ""),
    ]
    assert len(list((folder / ".holdgate" / "outbox" / "new").iterdir())) == 1
    assert sql(folder, "SELECT DISTINCT model FROM actions WHERE model != ''") == [
        {"model": "scripted"}
    ]


def test_a_restart_keeps_the_data_and_ctrl_c_leaves_no_process_behind(story, folder):
    endpoints = folder / ".holdgate" / "endpoints.json"
    stack = subprocess.Popen([*HOLDGATE, "demo", "--serve"], cwd=folder, start_new_session=True)
    try:
        while not endpoints.exists():
            assert stack.poll() is None
            time.sleep(0.1)
        assert json.loads(endpoints.read_text())["kafka"].startswith("127.0.0.1:")
        assert "beyond_request" in holdgate(folder, "review", "list", "--json")
        assert sql(folder, "SELECT count() AS n FROM actions") == [{"n": 6}]
        children = psutil.Process(stack.pid).children(recursive=True)
        os.killpg(stack.pid, signal.SIGINT)
        assert stack.wait(60) == 0
    finally:
        stack.kill()
    assert len(children) >= 6
    assert psutil.wait_procs(children, timeout=5)[1] == []
    assert not endpoints.exists()
