/* SPDX-License-Identifier: Apache-2.0 */

/* Managed data with a type. doc/data.md has the rules. */

#pragma once

#include <weft/cpp/data-lease.hpp>

#include <array>
#include <limits>

namespace weft
{
namespace detail
{

struct on_engine {
  WeftData *make_data (std::size_t size) const { return call (weft_data_new, engine, size); }

  WeftEngine *engine;
};

} // namespace detail

/* Memory that Weft allocates, moves between devices and spills. A use of it among the arguments of
 * a push gives the callable one argument:
 *
 *                       read ()            update (), overwrite (), reduce ()
 *   data<T>             const T &          T &
 *   data<T[]>           span<const T>      span<T>
 *   data<matrix<T>>     matrix<const T>    matrix<T>
 *
 * It can be moved but not copied. Its destructor does not wait, unless it wraps the program's
 * memory, and the operations that use it still run. It may outlive its engine. */
template <class Value> class data
{
  using shape = detail::shape<Value>;

public:
  using element = typename shape::element;

  static_assert (
      std::is_trivially_copyable_v<element> && !std::is_const_v<element> && alignof (element) <= 64,
      "Weft moves managed data as bytes, so its type must be trivially copyable and not const. "
      "For an array write weft::data<T[]>, and for any other object use a weft::var");
  static_assert (!std::is_array_v<element> || shape::n_dimensions > 0,
                 "For an array write weft::data<T[]>, or weft::data<std::array<T, n>>");

  data () noexcept = default;

  /* Takes no length for a single value, one for an array, and the rows and columns for a matrix. It
   * has no value and no memory until its first write. */
  template <class... Lengths>
  explicit data (const engine &owner, Lengths... lengths)
      : data (detail::on_engine{ owner.native_handle () }, lengths...)
  {
  }

  /* The same on a rank of a weft::mpi::comm. Only Weft's own plugins can offer such places. */
  template <class Place, class = decltype (&Place::make_data), class... Lengths>
  explicit data (const Place &place, Lengths... lengths)
  {
    static_assert (sizeof...(Lengths) == shape::n_dimensions &&
                       (std::is_integral_v<Lengths> && ...),
                   "The constructor of weft::data<T> takes no length, that of data<T[]> one, and "
                   "that of data<matrix<T>> two");

    std::size_t all[] = { 1, 1, to_length (lengths)... };

    extents = { all[sizeof...(Lengths)], all[sizeof...(Lengths) + 1], false };
    handle.reset (place.make_data (multiply (multiply (rows (), columns ()), sizeof (element))));
  }

  /* The uses. overwrite() must write all of it. reduce() combines a contribution into what it gets.
   */
  [[nodiscard]] auto read () const { return make_use<WEFT_USE_READ> (); }
  [[nodiscard]] auto update () { return make_use<WEFT_USE_UPDATE> (); }
  [[nodiscard]] auto overwrite () { return make_use<WEFT_USE_OVERWRITE> (); }
  [[nodiscard]] auto reduce () { return make_use<WEFT_USE_REDUCE> (); }

  /* Allows reduce(). @combine, such as std::plus<>, takes two elements and gives one. Each element
   * of a partial result starts as @identity, and so does data that was never written. */
  template <class Combine> void set_reducer (Combine combine, element identity = element ())
  {
    static_assert (std::is_empty_v<Combine>, "A reducer has no state: pass std::plus<> () or the "
                                             "like, or a lambda that captures nothing");
    static_assert (
        std::is_invocable_r_v<element, const Combine &, const element &, const element &>,
        "A reducer takes two elements and returns one");

    std::vector<std::array<element, 1>> whole (size (), { identity });

    /* The C API has no place for the object, but all of an empty type are alike. */
    get_combine (&combine);
    detail::call (weft_data_set_reducer, checked (), fold_bytes<Combine>, whole.data ());
    reducer = { fold<Combine>, identity };
  }

  /* Waits for the writes and contributions that were pushed before, as var::wait() does. */
  void wait () const { detail::call (weft_data_wait, checked ()); }

  template <class Rep, class Period>
  [[nodiscard]] bool wait_for (std::chrono::duration<Rep, Period> limit) const
  {
    return detail::call_with_limit (weft_data_wait_timeout, checked (),
                                    detail::to_microseconds (limit));
  }

  bool is_ready () const { return detail::call (weft_data_is_ready, checked ()); }

  /* Waits, and gives a copy: the single value, or a std::vector of the elements, row by row. */
  [[nodiscard]] auto get () const { return get_with (weft_data_read); }

  /* Private to Weft's own plugins. @reader stands in for weft_data_read(). */
  template <class Reader> [[nodiscard]] auto get_with (Reader reader) const
  {
    if constexpr (shape::n_dimensions == 0) {
      alignas (element) unsigned char bytes[sizeof (element)];

      detail::call (reader, checked (), bytes);
      return *std::launder (reinterpret_cast<element *> (bytes));
    } else if constexpr (std::is_same_v<element, bool>) {
      std::vector<unsigned char> bytes (size ());

      detail::call (reader, checked (), bytes.data ());
      return std::vector<bool> (bytes.begin (), bytes.end ());
    } else {
      std::vector<element> copy (size ());

      detail::call (reader, checked (), copy.data ());
      return copy;
    }
  }

  /* Leases, for the host to use the data in place. Each waits for its turn in push order. */
  auto acquire_read () const { return acquire<WEFT_USE_READ> (); }
  auto acquire_update () { return acquire<WEFT_USE_UPDATE> (); }
  auto acquire_overwrite () { return acquire<WEFT_USE_OVERWRITE> (); }

  /* Waits for all that uses the data, frees it, and throws its failure. What it wraps then has the
   * value, and is the program's again. The destructor does the same for that, but logs a failure.
   */
  void unwrap ()
  {
    checked ();
    detail::call (weft_data_unwrap, handle.release ());
  }

  /* For messages, traces and stall reports. */
  void set_name (const std::string &label) { weft_data_set_name (checked (), label.c_str ()); }

  /* In elements. */
  std::size_t size () const noexcept { return rows () * columns (); }
  std::size_t rows () const noexcept { return extents.n_rows; }
  std::size_t columns () const noexcept { return extents.n_columns; }

  explicit operator bool () const noexcept { return handle != nullptr; }

  WeftData *native_handle () const noexcept { return handle.get (); }

private:
  template <class Memory> friend auto wrap (const engine &, Memory &&);

  struct release {
    void operator() (WeftData *native) const noexcept
    {
      GError *failure = nullptr;

      if (!is_wrapped)
        weft_data_free (native);
      else if (!weft_data_unwrap (native, &failure))
        detail::log_failure ("At the end of wrapped data", failure);
    }

    bool is_wrapped;
  };

  data (matrix<element> memory, const engine &owner)
      : extents{ memory.rows (), memory.columns (), shape::n_dimensions == 2 }
  {
    alignas (element) static unsigned char nothing; /* an empty vector has no address */
    std::size_t row_size = multiply (columns (), sizeof (element));
    void *first =
        memory.data () == nullptr && size () == 0 ? static_cast<void *> (&nothing) : memory.data ();

    handle = { extents.is_strided
                   ? detail::call (weft_data_wrap_strided, owner.native_handle (), first, row_size,
                                   rows (), multiply (memory.stride (), sizeof (element)))
                   : detail::call (weft_data_wrap, owner.native_handle (), first, row_size),
               release{ true } };
  }

  template <class Length> static std::size_t to_length (Length length)
  {
    if (detail::is_negative (length))
      throw error (errc::invalid_argument,
                   "The data's length is negative: " + std::to_string (length));
    return static_cast<std::size_t> (length);
  }

  static std::size_t multiply (std::size_t a, std::size_t b)
  {
    if (b > 0 && a > std::numeric_limits<std::size_t>::max () / b)
      throw error (errc::invalid_argument, "The data is larger than the address space");
    return a * b;
  }

  template <class Combine> static const Combine &get_combine (const Combine *first = nullptr)
  {
    static const Combine kept = *first;

    return kept;
  }

  template <class Combine> static void fold (element *into, const element *from, std::size_t count)
  {
    const Combine &combine = get_combine<Combine> ();

    for (std::size_t i = 0; i < count; i++)
      into[i] = static_cast<element> (combine (into[i], from[i]));
  }

  template <class Combine>
  static gboolean fold_bytes (WeftRunContext *, void *into, const void *from, gsize n_bytes,
                              GError **failure)
  {
    try {
      fold<Combine> (static_cast<element *> (into), static_cast<const element *> (from),
                     n_bytes / sizeof (element));
      return TRUE;
    } catch (...) {
      *failure = detail::to_error (detail::get_caught ());
      return FALSE;
    }
  }

  WeftData *checked () const
  {
    if (handle == nullptr)
      throw error (errc::invalid_argument,
                   "The data is empty: it has no engine, or has been moved from or unwrapped");
    return handle.get ();
  }

  template <WeftUseMode mode> detail::use<Value, mode> make_use () const
  {
    return { checked (), extents, &reducer };
  }

  template <WeftUseMode mode> data_lease<Value, mode> acquire () const
  {
    return { detail::call (weft_data_acquire, checked (), mode, -1), extents };
  }

  detail::extents extents;
  std::unique_ptr<WeftData, release> handle{ nullptr, release{ false } };
  std::optional<detail::reducer<element>> reducer;
};

/* Makes managed data of the program's own memory, which must outlive it:
 *
 *   a weft::matrix<T>, such as a tile of a larger one     data<matrix<T>>
 *   a std::vector, std::array, array or span of T         data<T[]>
 *   any other T                                           data<T>
 *
 * The program may touch the memory only under a lease, or between a wait and the next push. */
template <class Memory>
auto
wrap (const engine &owner, Memory &&memory)
{
  using given = detail::bare<Memory>;

  if constexpr (detail::is_a<matrix, given>) {
    return data<given> (memory, owner);
  } else {
    static_assert (std::is_lvalue_reference_v<Memory> || detail::is_a<span, given>,
                   "weft::wrap () borrows the memory, and this is a temporary");

    if constexpr (detail::is_range<given>) {
      using element = std::remove_pointer_t<decltype (std::data (memory))>;

      return data<element[]> (
          matrix<element> (std::data (memory), 1, std::size (memory), std::size (memory)), owner);
    } else {
      using element = std::remove_reference_t<Memory>;

      static_assert (!std::is_pointer_v<element>,
                     "To wrap what a pointer points to, pass weft::span (pointer, count)");
      return data<element> (matrix<element> (&memory, 1, 1, 1), owner);
    }
  }
}

} // namespace weft
