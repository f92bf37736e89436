"""Jobs that are shared among ranks, killed and resumed, or long."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

RESUME = "reconstruct events.h5 -o tracks.h5 --resume --threads 1 --policies small.toml"
PARTIAL = Path("tracks.h5.partial")


@pytest.fixture
def mpi(program):
    if not program.has_mpi():
        pytest.skip("this build has no MPI, or there is no mpirun")


def repeat(source, table, columns, copies, target):
    with h5py.File(source) as few, h5py.File(target, "w") as file:
        file.attrs.update(few.attrs)
        sizes = np.tile(np.diff(few[table]["offsets"][...]), copies)
        file[f"{table}/offsets"] = np.r_[0, np.cumsum(sizes)]
        for column in columns:
            file[f"{table}/{column}"] = np.tile(few[table][column][...], copies)


@pytest.fixture
def job(program):
    program("simulate -o few.h5 --detector cms-pixel --events 10 --pileup 20")
    repeat("few.h5", "hits", ("x", "y", "z", "layer"), 30, "events.h5")
    Path("small.toml").write_text("batch_hits = 1000")
    program(RESUME.replace("tracks.h5 --resume", "whole.h5"))


def report(name="report.json"):
    return json.loads(Path(name).read_text())


def start_and_wait(program, line=RESUME, ranks=0):
    """Returns the process once it has some outcomes in its journal."""
    before = PARTIAL.stat().st_size if PARTIAL.exists() else 0
    process = subprocess.Popen(program.command(line, ranks), stderr=subprocess.PIPE, text=True)
    while not (PARTIAL.exists() and PARTIAL.stat().st_size > before + 200_000):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)
    return process


def interrupt(program, how):
    process = start_and_wait(program)
    process.send_signal(how)
    process.communicate()
    assert process.returncode in (128 + how, -how)


@pytest.mark.usefixtures("job")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_job_goes_on_and_gives_the_same_file(program, how):
    Path("tracks.h5").write_text("precious")
    interrupt(program, how)
    interrupt(program, how)
    assert Path("tracks.h5").read_text() == "precious"
    Path("small.toml").write_text("batch_hits = 2500")
    program(RESUME.replace("--threads 1", "--threads 2") + " --report report.json")
    assert 0 < report()["resumed_events"] < report()["events"] == 300
    assert Path("tracks.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert [path.name for path in Path().glob("tracks.h5*")] == ["tracks.h5"]


def start_and_hold(program, line, **options):
    """Returns a job that has made its report's temporary file, and waits for its settings."""
    os.mkfifo("pipe.toml")
    command = program.command(f"{line} --config pipe.toml")
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
    return process, open("pipe.toml", "w")


@pytest.mark.parametrize("name", ["USR1", "USR2", "QUIT", "PIPE", "ALRM", "RTMIN", "ABRT"])
def test_no_signal_that_can_be_caught_leaves_a_temporary_file(program, name):
    def prepare():
        signal.signal(how, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    how = signal.Signals[f"SIG{name}"]
    line = "reconstruct events.h5 -o tracks.h5 --report report.json"
    process, pipe = start_and_hold(program, line, preexec_fn=prepare)
    with pipe:
        assert list(Path().glob("*.tmp"))
        process.send_signal(how)
        process.communicate()
    assert process.returncode == (-how if name == "ABRT" else 128 + how)
    assert not list(Path().glob("*.tmp"))


@pytest.mark.usefixtures("job")
def test_a_damaged_journal_is_used_as_far_as_it_is_whole(program):
    interrupt(program, signal.SIGKILL)
    content = bytearray(PARTIAL.read_bytes()[:-7])
    content[len(content) // 2] ^= 1
    PARTIAL.write_bytes(content)
    program(RESUME)
    assert program.same("tracks.h5", "whole.h5")


@pytest.mark.usefixtures("job")
def test_resuming_refuses_other_settings_or_input(program):
    interrupt(program, signal.SIGTERM)
    kept = PARTIAL.read_bytes()
    program.refuses(RESUME + " --min-pt 0.3", "min_pt = 0.3", "remove it")
    program.refuses(RESUME + " --events 5:", "--events 5:")
    program.refuses(RESUME + " --bz 2", "--bz 2")
    with h5py.File("events.h5", "r+") as file:
        file["hits/x"][-1] += 0.001
    program.refuses(RESUME, "input 0")
    assert PARTIAL.read_bytes() == kept
    PARTIAL.write_text("my notes")
    program.refuses(RESUME, "is not the work of an unfinished job")
    assert PARTIAL.read_text() == "my notes"


@pytest.mark.usefixtures("job")
def test_two_jobs_cannot_share_a_journal(program):
    process = start_and_wait(program)
    process.send_signal(signal.SIGSTOP)
    try:
        program.refuses(RESUME, "another job")
    finally:
        process.send_signal(signal.SIGCONT)
    process.communicate()
    assert program.same("tracks.h5", "whole.h5")


@pytest.mark.usefixtures("job")
def test_a_job_that_filled_the_disk_goes_on(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    assert "File too large" in program(RESUME, status=1, preexec_fn=limit).stderr
    assert not Path("tracks.h5").exists()
    assert "resuming" in program(RESUME).stderr
    assert program.same("tracks.h5", "whole.h5")


@pytest.mark.usefixtures("job")
def test_what_a_kill_leaves_is_no_file_of_tracks(program):
    interrupt(program, signal.SIGKILL)
    left = list(Path().glob("tracks.h5*"))
    assert len(left) == 2
    for path in left:
        program(["evaluate", "events.h5", path], status=2)


@pytest.mark.parametrize(
    "command",
    [
        "simulate -o out --events 400 --dn-deta 50",
        "compress events.h5 -o out",
        "encode digits.h5 -o out --format dense",
        "decode pages.h5 -o out",
        "refit events.h5 tracks.h5 -o out",
        "display events.h5 tracks.h5 -o out",
        "evaluate events.h5 tracks.h5 --html out",
        "import points.csv -o out --detector cms-pixel --bz 1",
    ],
)
def test_every_command_reports_a_full_disk_and_harms_no_file(program, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    program("simulate -o events.h5 --events 2")
    program("reconstruct events.h5 -o tracks.h5")
    program("simulate -o digits.h5 --events 1 --digits")
    program("encode digits.h5 -o pages.h5 --format row10")
    Path("points.csv").write_text("x,y,z\n" + "2.9,0,0\n" * 3000)
    Path("out").write_text("precious")
    assert "File too large" in program(command, status=1, preexec_fn=limit).stderr
    assert Path("out").read_text() == "precious"
    assert not list(Path().glob("*.tmp"))


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize(
    "kind", ["--detector cms-pixel", "--detector alice-barrel --frame 2", "--digits"]
)
def test_ranks_give_the_file_of_one_process(program, kind):
    program(f"simulate -o a.h5 --events 7 {kind}")
    program(f"simulate -o b.h5 --events 3 --seed 2 --dn-deta 20 {kind}")
    line = "reconstruct a.h5 b.h5 a.h5 --events 2:15 -o {0}.h5 --report {0}.json"
    program(line.format("one"))
    program(line.format("three"), ranks=3)
    assert Path("one.h5").read_bytes() == Path("three.h5").read_bytes()
    assert list(program.read("three.h5")["events/source_file"]) == [0] * 5 + [1] * 3 + [2] * 5
    assert report("three.json")["ranks"] == 3
    assert report("three.json")["tracks"] == report("one.json")["tracks"]
    assert report("three.json")["threads"] <= max(len(os.sched_getaffinity(0)) // 2, 1)


@pytest.mark.usefixtures("mpi")
def test_more_ranks_than_events_and_failed_events(program):
    program("simulate -o dense.h5 --events 1 --dn-deta 400")
    program("reconstruct dense.h5 -o tracks.h5 --memory-limit 3M", status=3, ranks=3)
    assert list(program.read("tracks.h5")["events/status"]) == [1]


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize("event", [0, 1])
def test_a_rank_that_fails_ends_the_job(program, event):
    program("simulate -o events.h5 --detector cms-pixel --events 6")
    with h5py.File("events.h5", "r+") as file:
        file["hits/x"][file["hits/offsets"][event]] = np.nan
    message = program("reconstruct events.h5 -o tracks.h5 --strict", status=2, ranks=2).stderr
    assert f"rank {event}: events.h5: /hits: row 0 of event {event}" in message
    assert not Path("tracks.h5").exists()


@pytest.mark.usefixtures("mpi", "job")
def test_a_job_whose_rank_was_killed_ends_and_goes_on_with_other_ranks(program):
    launcher = start_and_wait(program, ranks=2)
    ranks = subprocess.check_output(["pgrep", "-P", str(launcher.pid)]).split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    launcher.communicate(timeout=120)
    assert launcher.returncode != 0
    assert "resuming" in program(RESUME, ranks=3).stderr
    assert Path("tracks.h5").read_bytes() == Path("whole.h5").read_bytes()


def test_threads_follow_the_affinity(program, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    program("simulate -o events.h5 --events 1")
    one = {min(os.sched_getaffinity(0))}
    line = "reconstruct events.h5 -o tracks.h5 --report report.json"
    done = program(line, preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert report()["threads"] == 1
    assert "\r" not in done.stderr


def slurm_task(task, tasks=2):
    names = ("JOB_ID", "STEP_ID", "STEP_NUM_TASKS", "NTASKS", "PROCID")
    values = (1, 0, tasks, tasks, task)
    return os.environ | {f"SLURM_{n}": str(v) for n, v in zip(names, values, strict=True)}


def test_tasks_that_mpi_does_not_join_need_their_own_events(program):
    program("simulate -o events.h5 --events 3")
    line = "reconstruct events.h5 -o tracks.h5"
    message = program(line, status=2, env=slurm_task(1)).stderr
    assert "one of 2 tasks" in message
    assert ("--mpi=pmix" if "MPI: yes" in program("info").stdout else "no MPI") in message
    program(f"{line} --events 1:", env=slurm_task(1))
    assert list(program.read("tracks.h5")["events/source_event"]) == [1, 2]


def test_tasks_that_mpi_does_not_join_need_their_own_outputs(program):
    program("simulate -o events.h5 --events 2")
    line = "reconstruct events.h5 -o tracks.h5 --report report.json --events 0:1"
    process, pipe = start_and_hold(program, line, env=slurm_task(0))
    with pipe:
        assert "another task is writing it" in program(line, status=2, env=slurm_task(1)).stderr
    process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"SLURM_STEP_ID": "4294967290", "SLURM_STEP_NUM_TASKS": "8"},
        {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "1"},
    ],
    ids=["sbatch", "salloc", "srun -n 1"],
)
def test_one_process_in_an_allocation_for_many_runs(program, more):
    program("simulate -o events.h5 --events 2")
    job = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"}
    program("reconstruct events.h5 -o tracks.h5", env=os.environ | job | more)
    assert len(program.read("tracks.h5")["events/id"]) == 2


@pytest.mark.usefixtures("mpi")
def test_the_launcher_of_another_mpi_is_refused(program):
    version = subprocess.check_output(["mpirun", "--version"], text=True)
    if "Open MPI" not in version or not shutil.which("mpirun.mpich"):
        pytest.skip("this needs a build with Open MPI, and the launcher of MPICH")
    program("simulate -o events.h5 --events 2")

    def launch(flags):
        line = f'exec "$0" reconstruct events.h5 {flags}'
        command = ["mpirun.mpich", "-n", "2", "sh", "-c", line, program.path]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    refused = launch("-o tracks.h5")
    assert refused.returncode == 2
    assert "does not suit this build's Open MPI" in refused.stderr
    assert launch("-o part$PMI_RANK.h5 --events $PMI_RANK:$((PMI_RANK + 1))").returncode == 0
    assert [list(program.read(f"part{i}.h5")["events/id"]) for i in (0, 1)] == [[0], [1]]


@pytest.mark.usefixtures("mpi")
def test_the_count_of_any_launcher_is_compared_with_that_of_mpi(program):
    program("simulate -o events.h5 --events 2")
    line, env = "reconstruct events.h5 -o tracks.h5", os.environ | {"PMI_SIZE": "3"}
    assert "one of 3 tasks" in program(line, status=2, env=env).stderr
    program(f"{line} --events 1:", env=env)
    assert list(program.read("tracks.h5")["events/id"]) == [1]


# As the real one, it starts several tasks, which MPI joins only if a plugin is named.
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do
  [[ $1 == --mpi=pmi* ]] && plugin=yes
  shift
done
[[ $plugin ]] && exec mpirun -n 2 "$@"
SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 "$@" &
SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 "$@" && wait $!
"""


@pytest.mark.usefixtures("mpi")
def test_the_slurm_example_runs_with_a_stand_in_for_srun(program):
    program("simulate -o events.h5 --events 3")
    Path("srun").write_text(SRUN)
    Path("srun").chmod(0o755)
    path = f"{Path.cwd()}:{Path(program.path).parent}:{os.environ['PATH']}"
    script = Path(__file__).parents[2] / "examples/slurm/reconstruct.sh"
    environment = {**os.environ, "PATH": path, "SLURM_CPUS_PER_TASK": "1"}
    subprocess.run(["bash", script, "tracks.h5", "events.h5"], env=environment, check=True)
    assert report("tracks.h5.json")["ranks"] == 2
    assert program.figures("events.h5", "tracks.h5")["tracks"] > 10


def test_memory_is_flat_over_twenty_thousand_events(program):
    program("simulate -o events.h5 --events 500 --dn-deta 2")
    Path("small.toml").write_text("batch_hits = 16384")  # One of a GPU would hold the shorter file.
    for name, copies in (("short", 8), ("long", 40)):
        repeat("events.h5", "tpc_clusters", ("sector", "row", "pad", "time"), copies, f"{name}.h5")
        # A child inherits its parent's peak, so a shell stands between.
        line = program.command(f"reconstruct {name}.h5 -o t.h5 --threads 1 --report {name}.json")
        line += ["--policies", "small.toml"]
        subprocess.run(["sh", "-c", '"$@" && true', "sh", *line], check=True)
    assert report("long.json")["events"] == 20000
    # How many batches wait to be written at the peak is a matter of chance, and worth a few MB.
    growth = report("long.json")["peak_host_bytes"] - report("short.json")["peak_host_bytes"]
    assert growth < Path("t.h5").stat().st_size / 12
