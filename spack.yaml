# What sagitta needs, as a Spack environment:
#   spack env activate . && spack install && cmake --preset default && cmake --build build
# For an H100, add "+cuda +wrapper +cuda_constexpr cuda_arch=90" to kokkos.
spack:
  specs:
    - cmake@3.24:
    - ninja
    - kokkos@4.6 +serial +openmp +pic cxxstd=20
    - kokkos-kernels@4.6
    - hdf5@1.10:1 ~mpi
    - fmt@9:11
    - tomlplusplus@3
    - cli11@2
    - nlohmann-json@3
  concretizer:
    unify: true
  view: true
