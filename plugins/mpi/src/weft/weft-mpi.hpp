/* SPDX-License-Identifier: Apache-2.0 */

/* Data across ranks, for C++17. doc/ranks.md has the rules.
 *
 *   weft::mpi::comm world;
 *   weft::data<double> x (world.on (0)), y (world.on (1));
 *   world.push ([] (double &to) { to = 1; }, x.overwrite ());
 *   world.push ([] (double &to, const double &from) { to = from; }, y.overwrite (), x.read ());
 *   double result = world.get (y); */

#pragma once

/* MPI's own C++ bindings need a library that weft-1-mpi does not name. */
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1 /* for Open MPI */
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1 /* for MPICH */
#endif

#include <weft/weft-mpi.h>
#include <weft/weft.hpp>

namespace weft::mpi
{

/* A rank of a communicator, from comm::on(): a home for data, or a place to run operations. It
 * borrows the communicator. */
class place
{
public:
  /* As engine::push() and engine::push_async(). The other ranks destroy @function unused. */
  template <class Function, class... Args> void push (Function &&function, Args &&...args) const
  {
    using body = detail::plain_body<std::decay_t<Function>>;

    if constexpr (detail::check_push<Function, Args...> ())
      detail::enqueue (
          *this, [&] { return body{ detail::pass_callable<Function> (function) }; }, args...);
  }

  template <class Function, class... Args>
  void push_async (Function &&function, Args &&...args) const
  {
    detail::push_async (*this, std::forward<Function> (function), std::forward<Args> (args)...);
  }

  /* Private, for the constructor of weft::data. */
  WeftData *make_data (std::size_t size) const
  {
    return detail::call (weft_mpi_data_new, handle, size, rank);
  }

private:
  friend class comm;

  place (WeftMpiComm *native, int number) noexcept : handle (native), rank (number)
  {
  }

  __attribute__ ((always_inline)) friend void push_descriptor (place target, const WeftOpDesc &desc)
  {
    detail::call (weft_mpi_push_on, target.handle, target.rank, &desc);
  }

  WeftMpiComm *handle;
  int rank;
};

/* A WeftMpiComm. It can be moved but not copied, and its destructor waits for all ranks. An
 * exception cannot cross ranks, so every rank gets a weft::error with its message. */
class comm
{
public:
  explicit comm (const engine &owner = engine (), MPI_Comm ranks = MPI_COMM_WORLD)
      : handle (detail::call (weft_mpi_comm_new, owner.native_handle (), ranks))
  {
  }

  int rank () const noexcept
  {
    return weft_mpi_comm_get_rank (handle.get ());
  }

  int size () const noexcept
  {
    return weft_mpi_comm_get_size (handle.get ());
  }

  place on (int number) const noexcept
  {
    return { handle.get (), number };
  }

  /* As weft_mpi_block_cyclic(). */
  place block_cyclic (std::size_t row, std::size_t column, int grid_rows = 0) const noexcept
  {
    return on (weft_mpi_block_cyclic (handle.get (), row, column, grid_rows));
  }

  /* On the rank that weft_mpi_push() chooses. */
  template <class Function, class... Args> void push (Function &&function, Args &&...args) const
  {
    on (WEFT_MPI_AT_HOME).push (std::forward<Function> (function), std::forward<Args> (args)...);
  }

  template <class Function, class... Args>
  void push_async (Function &&function, Args &&...args) const
  {
    on (WEFT_MPI_AT_HOME)
        .push_async (std::forward<Function> (function), std::forward<Args> (args)...);
  }

  /* As data::get(), on every rank. */
  template <class Value> [[nodiscard]] auto get (const data<Value> &source) const
  {
    return source.get_with ([this] (WeftData *native, void *to, GError **failure) {
      return weft_mpi_data_read (handle.get (), native, to, failure);
    });
  }

  /* Throws the same on every rank. */
  void wait_all () const
  {
    detail::call (weft_mpi_wait_all, handle.get ());
    detail::carried_exception::destroy_released ();
  }

  void drop_copies () const
  {
    detail::call (weft_mpi_drop_copies, handle.get (), nullptr);
  }

  template <class Value> void drop_copies (const data<Value> &of) const
  {
    if (of)
      detail::call (weft_mpi_drop_copies, handle.get (), of.native_handle ());
  }

  void set_copy_budget (std::size_t n_bytes) const
  {
    detail::call (weft_mpi_set_copy_budget, handle.get (), n_bytes);
  }

  WeftMpiComm *native_handle () const noexcept
  {
    return handle.get ();
  }

private:
  std::unique_ptr<WeftMpiComm, detail::calls<weft_mpi_comm_free>> handle;
};

} // namespace weft::mpi
