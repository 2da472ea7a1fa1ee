"""What all commands share: help, slips in their options, and ending when a reader leaves or a disk fills."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from layoutalg.cli.main import main
from tests.support.cpp import EXAMPLES

COMMAND = [sys.executable, "-c", "from layoutalg.cli.main import main; raise SystemExit(main())"]
TILE = f"{EXAMPLES}/lds_tile.py"
POLICY = f"{EXAMPLES}/tile_policy.hpp"
BINDINGS = ["-DDataType=half_t", "-DkBlockSize=256", "-DkM=128", "-DkK=32"]


def run_into(output, *arguments):
    ended = subprocess.run([*COMMAND, *arguments], stdout=output, stderr=subprocess.PIPE, text=True)
    return ended.returncode, ended.stderr


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_a_closed_pipe_is_no_refutation_and_keeps_the_certificate(closed_pipe, tmp_path):
    saved = str(tmp_path / "proofs.json")
    assert run_into(closed_pipe, "check", TILE, "--function=write", "--certificate", saved) == (141, "")
    assert main(["replay", saved]) == 0


def test_help_into_a_closed_pipe(closed_pipe):
    assert run_into(closed_pipe, "--help") == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        status, errors = run_into(full, "check", TILE, "--function=write")
    assert status == 2
    assert errors.startswith("error: the command could not finish") and errors.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the workers must inherit the patched method")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_sweep_leaves_no_worker_and_no_solver(ending):
    stalling = (
        "import multiprocessing, signal, subprocess; from layoutalg.cli.sweep import Sweep;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "multiprocessing.set_start_method('fork');"
        "Sweep.check = lambda *_: subprocess.run(['sh', '-c', 'echo solving; exec sleep 40']);"
    )
    arguments = [*COMMAND[:2], stalling + COMMAND[2], "check", POLICY, "-DkM=64,128"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as sweep:
        assert sweep.stderr.readline() == b"solving\n"
        sweep.send_signal(getattr(signal, ending))
        _, errors = sweep.communicate(timeout=20)  # the pipe closes only when the last process has ended
    assert b"Traceback" not in errors


@pytest.mark.parametrize(
    "command",
    ["check", "show", "diff", "banks", "suggest", "design", "replay", "run", "run permute", "show permute"],
)
def test_short_help(command, capsys):
    assert main([*command.split(), "-h"]) == 0
    shown = capsys.readouterr().out
    assert shown.startswith(f"Usage: layoutalg {command}") and "a...\n" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "im2col", "--shape", "1x4x4x8"], "`layoutalg check image-to-column`"),
        (["show", "--check", "permute", "--shape=2x4x4"], "whose name comes first"),
        (["check", f"{TILE}::write"], "lds_tile.py --function write"),
        (["check", POLICY, "--function=TilePolicy"], "-D Problem=<type>"),
        (["check", "layouts.ipynb"], "is a notebook"),
        (["check", POLICY, *BINDINGS, "--tile=kM,kN"], "'kN' is neither a length nor"),
    ],
)
def test_a_slip_is_named(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_an_overridden_binding_is_noted(capsys):
    assert main(["check", POLICY, "-DkM=96", *BINDINGS, "-DkK=32"]) == 0
    notes = [line for line in capsys.readouterr().out.splitlines() if line.startswith("note:")]
    assert notes == ["note: -D kM was given 2 times and only the last counts; to sweep, write -D kM=A,B"]


def test_every_command_takes_bindings_in_a_tile(capsys):
    load = "MakeLoadDistribution"
    assert main(["show", POLICY, "--function", load, *BINDINGS, "--tile=kM,kK"]) == 0
    assert "covers the 128x32 tile" in capsys.readouterr().out
    assert main(["suggest", *[f"{POLICY}::{load}"] * 2, *BINDINGS, "--dtype=fp16", "--tile=kM,64"]) == 0
    assert "16384 bytes" in capsys.readouterr().out


def test_one_block_is_singular(capsys):
    assert main(["run", "permute", "--shape=4x4"]) == 0
    assert "1 block of 256 threads" in capsys.readouterr().out


def test_a_header_that_only_inherits_says_how_to_reach_its_layouts(tmp_path, capsys):
    header = tmp_path / "mine.hpp"
    header.write_text('#include "tile_policy.hpp"\nstruct Mine : ck_tile::TilePolicy {};')
    arguments = ["check", str(header), f"-I{EXAMPLES}", *BINDINGS]
    assert main(arguments) == 2
    assert "name it with --function" in capsys.readouterr().err
    assert main([*arguments, "--function=MakeLoadDistribution"]) == 0
