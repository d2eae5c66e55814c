libweft_mpi = library(
  'weft-1-mpi',
  'calls.c',
  'collective.c',
  'comm.c',
  'data/copies.c',
  'data/endpoint.c',
  'data/failures.c',
  'data/history.c',
  'data/local.c',
  'data/mismatch.c',
  'data/outcome.c',
  'data/packet.c',
  'data/program.c',
  'data/protocol.c',
  'data/proxy.c',
  'data/push.c',
  'messages.c',
  'notices.c',
  'progress.c',
  'requests.c',
  'runtime.c',
  'signature.c',
  'staging.c',
  'stall/deadlock.c',
  'stall/stall.c',
  'stall/threads.c',
  'support.c',
  'tracing.c',
  'transfer.c',
  'worker-poll.c',
  c_args: '-D_GNU_SOURCE',
  # It leaves handlers with the C library and with MPI.
  link_args: '-Wl,-z,nodelete',
  dependencies: [weft_dep, mpi_dep, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  version: '0.0.0',
  build_rpath: '$ORIGIN',
  install_rpath: '$ORIGIN',
  kwargs: unless_lean,
)

weft_mpi_dep = declare_dependency(
  link_with: libweft_mpi,
  include_directories: '.',
  dependencies: [weft_dep, mpi_dep],
)
add_ons += {'weft-1-mpi': [libweft_mpi, weft_mpi_dep]}

if not unless_lean['install']
  subdir_done()
endif

install_headers('weft/weft-mpi.h', 'weft/weft-mpi.hpp', subdir: 'weft-1/weft')

import('pkgconfig').generate(
  libweft_mpi,
  name: 'Weft MPI',
  filebase: 'weft-1-mpi',
  description: 'Messages and collectives as operations of Weft',
  subdirs: 'weft-1',
  requires: 'weft-1',
  libraries: mpi_plain_dep,
)
