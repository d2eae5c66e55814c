/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/cpp/options.hpp>

#include <cstdint>
#include <cstring>
#include <typeinfo>

namespace weft
{
namespace detail
{

/* graph::push() puts this behind the bytes of its argument, where an operation in C need not know
 * of it. Programs keep this layout, so it can never change. */
struct type_mark {
  static constexpr std::uint64_t is_mark = 0x6b72616d'74666577;

  /* The type is 0 in code that is compiled without RTTI. */
  template <class Value> static type_mark of () noexcept
  {
#ifdef __cpp_rtti
    static const std::uint64_t own = g_str_hash (typeid (Value).name ());

    return { own, is_mark };
#else
    return { 0, is_mark };
#endif
  }

  /* Without a mark, as after a push in C, only the size can tell. */
  template <class Value> static bool allows (const void *args, std::size_t size) noexcept
  {
    type_mark given{}, wanted = of<Value> ();

    if (size > sizeof given)
      std::memcpy (&given, static_cast<const char *> (args) + size - sizeof given, sizeof given);
    if (given.magic != is_mark)
      return size == sizeof (Value);
    return size - sizeof given == sizeof (Value) &&
           (given.type == wanted.type || given.type == 0 || wanted.type == 0);
  }

  std::uint64_t type, magic;
};

} // namespace detail

/* What a running operation can ask. A callable gets one if its first parameter is a
 * `weft::run_context &`. It belongs to that thread, until the callable returns. */
class run_context
{
public:
  explicit run_context (WeftRunContext *native) noexcept : run (native) {}
  run_context (const run_context &) = delete;
  run_context &operator= (const run_context &) = delete;

  weft::context context () const noexcept
  {
    return weft::context (weft_run_context_get_context (run));
  }

  /* Where a GPU operation enqueues its work, as in `run.stream<cudaStream_t> ()`. */
  template <class Stream = void *> Stream stream () const noexcept
  {
    return static_cast<Stream> (weft_run_context_get_stream (run));
  }

  bool is_cancelled () const noexcept { return weft_run_context_is_cancelled (run); }

  /* Ends the operation as a cancelled one, and not as a failure, if it has been cancelled. */
  void throw_if_cancelled () const
  {
    if (is_cancelled ())
      throw error (errc::cancelled, "The operation was cancelled");
  }

  /* With flag::no_skip: the failure that would have skipped the operation, or null. */
  std::exception_ptr failure () const
  {
    const GError *cause = weft_run_context_get_error (run);

    return cause != nullptr ? detail::to_exception (*cause) : nullptr;
  }

  /* In a graph: the argument of this push of it, which must be a Value. */
  template <class Value> const Value &args () const
  {
    const void *given = weft_run_context_get_args (run);

    if (given == nullptr)
      throw error (errc::invalid_argument,
                   "The operation is not from a graph's push with an argument");
    if (!detail::type_mark::allows<Value> (given, weft_run_context_get_args_size (run)))
      throw error (errc::invalid_argument, "The graph was pushed with an argument of another type");
    return *static_cast<const Value *> (given);
  }

  WeftRunContext *native_handle () const noexcept { return run; }

private:
  WeftRunContext *run;
};

} // namespace weft
