#!/bin/sh
# launch.sh RANKS PROGRAM [ARGUMENT]...: starts the ranks on this machine, however few cores it has, and fails
# if they have not finished after $MPI_TIMEOUT seconds.
set -eu
launcher=${MPIEXEC:-mpiexec}
if ! command -v "${launcher%% *}" >/dev/null; then echo "skipped: there is no $launcher" && exit 77; fi

# Other MPIs ignore these. Open MPI would refuse root, and more ranks than cores; a waiting rank would spin.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1
# Shared memory and the loopback interface only. A container may forbid copies straight between processes.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated

export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}" OMP_WAIT_POLICY=passive
# MPI libraries keep memory to the end. The tests count farsum's own allocations.
export ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0"

# shellcheck disable=SC2086
exec timeout --verbose --kill-after=10 "${MPI_TIMEOUT:-600}" $launcher -n "$@" </dev/null
