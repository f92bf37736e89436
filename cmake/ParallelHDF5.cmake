# The headers of an HDF5 with MPI include mpi.h, whether or not that part of it is used.
if(HDF5_IS_PARALLEL)
  find_package(MPI REQUIRED COMPONENTS C)
  set_property(TARGET HDF5::HDF5 APPEND PROPERTY INTERFACE_LINK_LIBRARIES MPI::MPI_C)
  set_property(TARGET HDF5::HDF5 APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS
               OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()
