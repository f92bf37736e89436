"""Any build, on any machine, gives these bits for the stored events.

A checksum changes only in a commit that says which results it changes, and why.
"""

import hashlib
import re

import h5py
import pytest

CHECKSUMS = {
    "tpc.h5": "e8ecd971de1917b6",
    "tpc.h5 --residuals --v0s": "76c6b49e1d4bf648",
    "digits.h5": "f591a5a9cb4d6d58",
    "pixel.h5": "d090e52e36e80c15",
    "pixel.h5 --displaced --min-pt 0.2 --residuals --v0s": "62b8490afd10158f",
}
COLUMNS = {
    "tracks": "offsets hit_offsets hit_index pt eta phi d0 z0 perigee_covariance charge x alpha "
    "state covariance chi2 ndf flags vertex holes dedx its_index trd_index",
    "vertices": "offsets x y z covariance",
    "track_hits": "residual sigma in_fit",
    "v0s": "offsets positive negative x y z mass_k0s",
}


def checksum(path):
    digest = hashlib.sha256()
    with h5py.File(path) as file:
        for table, names in COLUMNS.items():
            for name in names.split():
                if f"{table}/{name}" in file:
                    values = file[table][name][...]
                    digest.update(values.astype(values.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.usefixtures("released_files")
@pytest.mark.parametrize("case", CHECKSUMS)
def test_the_tracks_have_their_bits(program, case):
    info = program("info").stdout
    backends = re.search("back ends: (.*)", info)[1].split(", ")
    if "on every back end: yes" not in info:
        backends = [name for name in backends if name in ("serial", "openmp")]
    if not backends:
        pytest.skip("a GPU has a CPU's bits only in a strict build")
    for backend in backends:
        program(f"reconstruct {case} -o t.h5 --backend {backend}")
        assert checksum("t.h5") == CHECKSUMS[case], backend
