# sagitta as a Spack environment, from this source: the commit that is checked out in a clone,
# or the files of an archive:
#   spack env activate . && spack install
# For an H100 and many nodes, make the spec "sagitta +mpi +cuda cuda_arch=90".
spack:
  repos:
    sagitta: spack_repo/sagitta
  specs:
    - sagitta +openmp
    - cmake
    - ninja
  concretizer:
    unify: true
  view: true
