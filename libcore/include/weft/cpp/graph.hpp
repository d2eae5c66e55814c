/* SPDX-License-Identifier: Apache-2.0 */

/* Capture and replay. */

#pragma once

#include <weft/cpp/engine.hpp>

namespace weft
{

/* Recorded pushes, with their callables, variables and data. It can be moved but not copied. Its
 * destructor does not wait, and pending runs still happen. */
class graph
{
public:
  graph () noexcept = default;

  /* The same as making the recorded pushes again. The callables are the same objects each time. */
  void push () const { detail::call (weft_graph_push, checked (), nullptr, std::size_t{ 0 }); }

  /* The callables find a copy of @args with run_context::args<Value>(). */
  template <class Value> void push (const Value &args) const
  {
    static_assert (
        std::is_trivially_copyable_v<Value> && !std::is_array_v<Value> &&
            alignof (Value) <= alignof (std::max_align_t),
        "A graph's argument is copied as bytes: pass a number, a pointer or a plain struct");
    static_assert (!detail::argument<Value>::is_known,
                   "A graph's push takes no options: give them to the pushes that it records");

    detail::type_mark mark = detail::type_mark::of<Value> ();
    unsigned char bytes[sizeof args + sizeof mark];

    std::memcpy (bytes, std::addressof (args), sizeof args);
    std::memcpy (bytes + sizeof args, &mark, sizeof mark);
    detail::call (weft_graph_push, checked (), bytes, sizeof bytes);
  }

  /* The operations and their dependencies, for Graphviz. */
  std::string to_dot () const
  {
    return std::unique_ptr<char, detail::calls<g_free>> (
               detail::call (weft_graph_to_dot, checked ()))
        .get ();
  }

  /* Whether a capture has succeeded for it. */
  explicit operator bool () const noexcept { return handle != nullptr; }

  WeftGraph *native_handle () const noexcept { return handle.get (); }

private:
  friend class capture;
  friend class engine;

  WeftGraph *checked () const
  {
    if (failure != nullptr)
      throw error (*failure);
    if (handle == nullptr)
      throw error (errc::invalid_argument,
                   "The graph is empty: nothing was captured into it, or it has been moved from");
    return handle.get ();
  }

  std::unique_ptr<WeftGraph, detail::calls<weft_graph_free>> handle;
  detail::owned_error failure; /* of its capture */
};

/* Until the end of its scope, this thread's pushes on an engine are recorded and do not run. Then
 * they replace what is in a graph. If an exception leaves the scope they are dropped instead.
 *
 * A wait in the scope throws errc::capture and spoils the capture. The graph's push then throws
 * too. */
class capture
{
public:
  capture (const engine &recorded, graph &into) : owner (recorded), target (into)
  {
    detail::call (weft_engine_begin_capture, owner.native_handle ());
  }

  capture (const capture &) = delete;
  capture &operator= (const capture &) = delete;

  ~capture ()
  {
    GError *failure = nullptr;
    graph result;

    result.handle.reset (weft_engine_end_capture (owner.native_handle (), &failure));
    result.failure.reset (failure);
    if (std::uncaught_exceptions () == n_exceptions)
      target = std::move (result);
  }

private:
  engine owner;
  graph &target;
  int n_exceptions = std::uncaught_exceptions ();
};

template <class Function>
graph
engine::capture (Function &&pushes) const
{
  static_assert (std::is_invocable_v<Function>,
                 "capture () takes a callable with no parameters, which makes the pushes");

  graph result;

  {
    weft::capture scope (*this, result);

    std::forward<Function> (pushes) ();
  }
  result.checked ();
  return result;
}

} // namespace weft
