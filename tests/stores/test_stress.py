import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "stress.py"


def test_processes_add_and_compact_while_they_are_killed(database):
    size = ["--processes=3", "--chats=2", "--messages=300", "--kills=4"]
    run = subprocess.run([sys.executable, SCRIPT, database, *size], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    done = json.loads(run.stdout)["done"]
    assert (done["kills"], done["acknowledged"] >= 300, done["compactions"] > 2) == (4, True, True)
