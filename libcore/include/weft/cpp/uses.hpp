/* SPDX-License-Identifier: Apache-2.0 */

/* From a use of managed data to the callable's argument. */

#pragma once

#include <weft/cpp/parallel-for.hpp>
#include <weft/cpp/views.hpp>

#include <optional>
#include <vector>

namespace weft::detail
{

/* All data is a matrix here: an array has one row, and a single value one element. */
struct extents {
  std::size_t n_rows = 0, n_columns = 0;
  bool is_strided = false;

  /* Null @memory gives an empty matrix. The stride is in bytes, and counts only if is_strided. */
  template <class Element>
  matrix<Element> lay_over (void *memory, std::size_t stride) const noexcept
  {
    if (memory == nullptr)
      return {};
    return { static_cast<Element *> (memory), n_rows, n_columns,
             is_strided ? stride / sizeof (Element) : n_columns };
  }
};

/* The three kinds of data, by the argument of weft::data. */
template <class Value> struct shape {
  using element = Value;
  static constexpr int n_dimensions = 0;

  template <class Element> static Element &view (matrix<Element> all)
  {
    if (all.data () == nullptr)
      throw error (errc::stale, "The data has no value");
    return *all.data ();
  }
};

template <class Value> struct shape<Value[]> {
  using element = Value;
  static constexpr int n_dimensions = 1;

  template <class Element> static span<Element> view (matrix<Element> all) noexcept
  {
    return all.row (0);
  }
};

template <class Value> struct shape<matrix<Value>> {
  using element = Value;
  static constexpr int n_dimensions = 2;

  template <class Element> static matrix<Element> view (matrix<Element> all) noexcept
  {
    return all;
  }
};

template <class Value, WeftUseMode mode>
using element_for = std::conditional_t<mode == WEFT_USE_READ, const typename shape<Value>::element,
                                       typename shape<Value>::element>;

template <class Value, WeftUseMode mode>
using view_for = decltype (shape<Value>::view (matrix<element_for<Value, mode>> ()));

template <class Element> struct reducer {
  void (*fold) (Element *into, const Element *from, std::size_t count);
  Element identity;
};

namespace held
{

/* What x.read() and its kin give. It borrows the data until the push. */
template <class Value, WeftUseMode mode> struct use {
  WeftData *handle;
  extents size;
  const std::optional<reducer<typename shape<Value>::element>> *how;
};

} // namespace held

using held::use;

template <class Value, WeftUseMode mode> struct data_input {
  using parameter = view_for<Value, mode>;
  static constexpr std::size_t n_uses = 1;

  matrix<element_for<Value, mode>> get_matrix (WeftRunContext *run,
                                               std::size_t index) const noexcept
  {
    return size.lay_over<element_for<Value, mode>> (
        weft_run_context_get_data (run, index),
        size.is_strided ? weft_run_context_get_stride (run, index) : 0);
  }

  parameter get (WeftRunContext *run, std::size_t index) const
  {
    return shape<Value>::view (get_matrix (run, index));
  }

  extents size;
};

/* A reduction in a parallel loop. Each chunk has a partial result of its own. At the end those are
 * folded, in their order, into the operation's. */
template <class Value> struct loop_reduction {
  using element = typename shape<Value>::element;

  matrix<element> target;
  reducer<element> how;
};

template <class Value> struct loop_argument<loop_reduction<Value>> {
  using element = typename shape<Value>::element;
  using parameter = view_for<Value, WEFT_USE_REDUCE>;

  static constexpr std::size_t max_bytes = std::size_t{ 16 } << 20;

  /* With a gap, so that two threads share no cache line. */
  std::size_t get_step () const noexcept
  {
    return given.target.rows () * given.target.columns () + 64 / sizeof (element) + 1;
  }
  std::size_t get_max_chunks () const noexcept
  {
    return std::max<std::size_t> (max_bytes / sizeof (element) / get_step (), 1);
  }
  void split (std::size_t n_chunks)
  {
    partials.assign (n_chunks * get_step (), { given.how.identity });
  }

  matrix<element> get_partial (std::size_t chunk) noexcept
  {
    return { &partials[chunk * get_step ()].value, given.target.rows (), given.target.columns (),
             given.target.columns () };
  }

  parameter get (std::size_t chunk) { return shape<Value>::view (get_partial (chunk)); }

  void join ()
  {
    for (std::size_t chunk = 0; chunk < partials.size () / get_step (); chunk++) {
      for (std::size_t i = 0; i < given.target.rows (); i++)
        given.how.fold (given.target.row (i).data (), get_partial (chunk).row (i).data (),
                        given.target.columns ());
    }
  }

  /* Not the element itself, since a vector of bool is no array. */
  struct cell {
    element value;
  };

  loop_reduction<Value> given;
  std::vector<cell> partials{};
};

template <class Value> struct loop_reduction_input {
  using parameter = loop_reduction<Value>;
  static constexpr std::size_t n_uses = 1;

  parameter get (WeftRunContext *run, std::size_t index) const
  {
    return { input.get_matrix (run, index), how.value () };
  }

  data_input<Value, WEFT_USE_REDUCE> input;
  std::optional<reducer<typename shape<Value>::element>> how;
};

template <class Value> struct loop_reduction_use : use<Value, WEFT_USE_REDUCE> {
};

template <class Value, WeftUseMode mode> struct argument<use<Value, mode>> : any_argument {
  static constexpr std::size_t n_uses = 1;

  template <class Description>
  static void apply (const use<Value, mode> &given, Description &op) noexcept
  {
    op.uses.add (WeftUse{ given.handle, mode });
  }

  static auto get_input (const use<Value, mode> &given) noexcept
  {
    return std::make_tuple (data_input<Value, mode>{ given.size });
  }

  static auto for_loop (const use<Value, mode> &given) noexcept
  {
    if constexpr (mode == WEFT_USE_REDUCE)
      return loop_reduction_use<Value>{ given };
    else
      return given;
  }
};

template <class Value>
struct argument<loop_reduction_use<Value>> : argument<use<Value, WEFT_USE_REDUCE>> {
  static auto get_input (const loop_reduction_use<Value> &given) noexcept
  {
    return std::make_tuple (loop_reduction_input<Value>{ { given.size }, *given.how });
  }
};

} // namespace weft::detail
