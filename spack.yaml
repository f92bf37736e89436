# sagitta as a Spack environment, from the branch main of this clone:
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
