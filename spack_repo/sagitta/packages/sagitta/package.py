import json
import re
import subprocess
from pathlib import Path

from spack.package import (
    Executable,
    SkipTest,
    conflicts,
    depends_on,
    extends,
    license,
    requires,
    variant,
    version,
    when,
    working_dir,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage

# The source is the tree that holds this recipe: a clone, or an unpacked archive.
ROOT = Path(__file__).resolve().parents[4]
RELEASE = re.findall(r"project\(sagitta VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]


class Sagitta(CMakePackage, CudaPackage, ROCmPackage):
    """Track reconstruction for time projection chambers and silicon detectors."""

    license("MIT")

    if (ROOT / ".git").exists():
        git = ROOT.as_uri()
        # With the commit in the version, each is a package of its own.
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
        version(f"{RELEASE}.g{head[:12]}", commit=head, preferred=True)
        version("main", branch="main")
    else:
        has_code = False
        root_cmakelists_dir = str(ROOT)
        version(RELEASE)

    variant("openmp", default=True, description="Build the OpenMP back end")
    variant("sycl", default=False, description="Build the SYCL back end, for Intel's GPUs")
    variant("mpi", default=False, description="Share events among MPI ranks")
    variant("python", default=False, description="Build the Python package")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.24:", type="build")
    depends_on("cli11@2", type="build")
    depends_on("nlohmann-json@3", type="build")
    depends_on("openssl")
    depends_on("fmt@9:")
    depends_on("hdf5@1.10.5:")
    depends_on("tomlplusplus@3")
    depends_on("zlib-api")
    depends_on("iconv")
    depends_on("mpi@3:", when="+mpi")

    depends_on("kokkos@4.4: +serial +pic cxxstd=20")
    depends_on("kokkos-kernels@4.4:")
    for backend in ("openmp", "cuda", "rocm", "sycl"):
        depends_on(f"kokkos +{backend}", when=f"+{backend}")
        depends_on(f"kokkos ~{backend}", when=f"~{backend}")
    depends_on("kokkos +wrapper +cuda_constexpr", when="+cuda")
    depends_on("cuda@12:", when="+cuda")
    depends_on("cuda@:12", when="+cuda ^kokkos@:4")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
    for target in ROCmPackage.amdgpu_targets:
        depends_on(f"kokkos amdgpu_target={target}", when=f"+rocm amdgpu_target={target}")
    depends_on("kokkos@4.5:", when="+sycl")
    requires("%cxx=oneapi", when="+sycl", msg="SYCL needs Intel's compiler")
    for one, other in (("+cuda", "+rocm"), ("+cuda", "+sycl"), ("+rocm", "+sycl")):
        conflicts(one, when=other, msg="Kokkos has one kind of GPU at a time")
    conflicts("cuda_arch=none", when="+cuda", msg="give cuda_arch, such as 90 for an H100")

    with when("+python"):
        extends("python")
        depends_on("python@3.10:", type=("build", "link", "run"))
        depends_on("py-pybind11@2.12:", type="build")
        depends_on("py-numpy", type="run")
        depends_on("py-h5py", type="run")
        depends_on("py-tomli", type="run", when="^python@:3.10")

    def cmake_args(self) -> list[str]:
        args = [
            self.define("SAGITTA_TESTS", False),
            self.define("SAGITTA_ARCH", ""),  # Spack's compiler wrapper sets the target.
            self.define_from_variant("SAGITTA_MPI", "mpi"),
            self.define_from_variant("SAGITTA_PYTHON", "python"),
        ]
        if self.spec.satisfies("+python"):
            platlib = self.spec["python-venv"].package.platlib
            args.append(self.define("SAGITTA_PYTHON_DIR", platlib))
        if self.spec.satisfies("+rocm"):
            args.append(self.define("CMAKE_CXX_COMPILER", self.spec["hip"].hipcc))
        return args

    def test_program(self) -> None:
        """Simulate a detector of the examples, and find its particles."""
        sagitta = Executable(self.prefix.bin.sagitta)
        detector = Path(self.prefix.share.doc.sagitta, "examples/detectors/small-tpc.toml")
        with working_dir(self.test_suite.test_dir_for_spec(self.spec), create=True):
            sagitta("simulate", "-o", "e.h5", "--detector", str(detector))
            sagitta("reconstruct", "e.h5", "-o", "t.h5")
            figures = json.loads(sagitta("evaluate", "e.h5", "t.h5", "--json", output=str))
        assert figures["primary"]["efficiency"] > 0.95

    def test_python(self) -> None:
        """Find the tracks of simulated events from Python."""
        if self.spec.satisfies("~python"):
            raise SkipTest("this needs the variant python")
        self.spec["python"].command(
            "-c",
            "import sagitta\n"
            "events = sagitta.simulate('cms-pixel', events=1)\n"
            "assert len(sagitta.reconstruct(events).pt) > 100",
        )
