"""Runs the program that SAGITTA_PROGRAM names, in a folder of each test's own."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

# For a test machine that has few cores, or only the user root.
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMPI_MCA_btl="self,vader",
)


class Program:
    def __init__(self, path):
        self.path = path

    def command(self, line, ranks=0):
        words = line.split() if isinstance(line, str) else [str(word) for word in line]
        launcher = ["mpirun", "-n", str(ranks)] if ranks else []
        return [*launcher, *os.environ.get("SAGITTA_EMULATOR", "").split(), self.path, *words]

    def __call__(self, line, status=0, ranks=0, **options):
        done = subprocess.run(
            self.command(line, ranks),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            **options,
        )
        assert done.returncode == status, done.stderr
        assert "HDF5-DIAG" not in done.stderr
        return done

    def refuses(self, line, *parts):
        message = self(line, status=2).stderr
        for part in parts:
            assert part in message

    def figures(self, events, tracks):
        return json.loads(self(["evaluate", events, tracks, "--json"]).stdout)

    def has_mpi(self):
        return "MPI: yes" in self("info").stdout and shutil.which("mpirun") is not None

    @staticmethod
    def read(path, group="/"):
        """Every data set under a group, by its name."""
        found = {}

        def keep(name, item):
            if isinstance(item, h5py.Dataset):
                found[name] = item[...]

        with h5py.File(path) as file:
            file[group].visititems(keep)
        return found

    def same(self, first, second, group="/"):
        a, b = self.read(first, group), self.read(second, group)
        return len(a) > 0 and a.keys() == b.keys() and all(np.array_equal(a[k], b[k]) for k in a)


@pytest.fixture
def program(tmp_path, monkeypatch):
    path = Path(os.environ["SAGITTA_PROGRAM"]).resolve()
    monkeypatch.chdir(tmp_path)
    return Program(str(path))


@pytest.fixture
def released_files(program):
    """Unpacks the files that the release b1d66ff wrote."""
    with tarfile.open(Path(__file__).parent / "data/released-b1d66ff.tar.gz") as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())


@pytest.fixture
def public_data():
    folder = Path(os.environ.get("SAGITTA_DATA", "absent"))
    if not folder.is_dir():
        pytest.skip("SAGITTA_DATA does not name the folder of the public data")
    return folder
