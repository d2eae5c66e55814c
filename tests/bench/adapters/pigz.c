/* SPDX-License-Identifier: Apache-2.0 */

/* pigz, whose default level and block size are those of the gzip example. */

#include "adapter.h"

static char *
get_compressor (const BenchSetup *setup)
{
  return g_strdup_printf ("pigz --processes %u", bench_setup_get_n_workers (setup));
}

const BenchAdapter *
bench_get_adapter (void)
{
  static const BenchAdapter adapter = { .get_compressor = get_compressor };

  return &adapter;
}
