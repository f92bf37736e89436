import json
from pathlib import Path

from spack.package import (
    Executable,
    cache_extra_test_sources,
    conflicts,
    depends_on,
    extends,
    license,
    run_after,
    variant,
    version,
    when,
    working_dir,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage


class Sagitta(CMakePackage, CudaPackage, ROCmPackage):
    """Track reconstruction for time projection chambers and silicon detectors."""

    # The source is the clone that holds this recipe.
    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT")
    version("main", branch="main")

    variant("openmp", default=True, description="Build the OpenMP back end")
    variant("mpi", default=False, description="Share events among MPI ranks")
    variant("python", default=False, description="Build the Python package")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.24:", type="build")
    depends_on("cli11@2", type="build")
    depends_on("nlohmann-json@3", type="build")
    depends_on("openssl")
    depends_on("fmt@9:11")
    depends_on("hdf5@1.10.5:1 ~mpi")
    depends_on("tomlplusplus@3")
    depends_on("zlib-api")
    depends_on("iconv")
    depends_on("mpi@3:", when="+mpi")

    depends_on("kokkos@4.4:4 +serial +pic cxxstd=20")
    depends_on("kokkos-kernels@4")
    for flag in ("+openmp", "~openmp", "+cuda", "~cuda", "+rocm", "~rocm"):
        depends_on(f"kokkos {flag}", when=flag)
    depends_on("kokkos +wrapper +cuda_constexpr", when="+cuda")
    depends_on("cuda@12", when="+cuda")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
    for target in ROCmPackage.amdgpu_targets:
        depends_on(f"kokkos amdgpu_target={target}", when=f"+rocm amdgpu_target={target}")
    conflicts("+cuda", when="+rocm")
    conflicts("cuda_arch=none", when="+cuda", msg="give cuda_arch, such as 90 for an H100")

    with when("+python"):
        extends("python")
        depends_on("python@3.10:", type=("build", "link", "run"))
        depends_on("py-pybind11@2.12:", type="build")
        depends_on("py-numpy", type="run")

    def cmake_args(self) -> list[str]:
        args = [
            self.define("SAGITTA_TESTS", False),
            self.define("SAGITTA_ARCH", ""),  # Spack's compiler wrapper sets the target.
            self.define_from_variant("SAGITTA_MPI", "mpi"),
            self.define_from_variant("SAGITTA_PYTHON", "python"),
        ]
        if self.spec.satisfies("+python"):
            args.append(self.define("SAGITTA_PYTHON_DIR", self.spec["python"].package.platlib))
        if self.spec.satisfies("+rocm"):
            args.append(self.define("CMAKE_CXX_COMPILER", self.spec["hip"].hipcc))
        return args

    @run_after("install")
    def cache_test_sources(self) -> None:
        cache_extra_test_sources(self, ["examples/detectors"])

    def test_program(self) -> None:
        """Simulate a detector of the examples, and find its particles."""
        sagitta = Executable(self.prefix.bin.sagitta)
        with working_dir(self.test_suite.current_test_cache_dir):
            sagitta("simulate", "-o", "e.h5", "--detector", "examples/detectors/small-tpc.toml")
            sagitta("reconstruct", "e.h5", "-o", "t.h5")
            figures = json.loads(sagitta("evaluate", "e.h5", "t.h5", "--json", output=str))
        assert figures["primary"]["efficiency"] > 0.95
