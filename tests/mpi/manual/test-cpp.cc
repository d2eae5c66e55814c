/* SPDX-License-Identifier: Apache-2.0 */

/* The C++ code of doc/ranks.md, on three ranks. */

#include <weft/weft-mpi.hpp>

#include <algorithm>
#include <cstdio>

int
main ()
{
  constexpr std::size_t n = 100;

  weft::mpi::comm world; // the default engine, and MPI_COMM_WORLD
  weft::data<double[]> x (world.on (0), n), y (world.block_cyclic (0, 1), n);

  world.push ([] (weft::span<double> to) { std::fill (to.begin (), to.end (), 1); },
              x.overwrite ());
  world.on (2).push ([] (weft::span<double> to,
                         weft::span<const double> from) { std::copy_n (from.begin (), n, &to[0]); },
                     y.overwrite (), x.read ());
  std::vector<double> result = world.get (y); // on every rank
  world.wait_all ();

  g_assert_true (result == std::vector<double> (n, 1));
  if (world.rank () == 0)
    std::puts ("1..1\nok 1 data across ranks");
}
