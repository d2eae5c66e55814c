/* SPDX-License-Identifier: Apache-2.0 */

/* reads (), writes (), updates () and commutes (): the variables of an operation. */

#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

namespace weft
{

class var;
template <class Result> class future;
template <class Value> class data;

namespace detail
{

template <class...> inline constexpr bool never = false;

template <class T> using bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <template <class> class Template, class T> inline constexpr bool is_a = false;
template <template <class> class Template, class T>
inline constexpr bool is_a<Template, Template<T>> = true;

template <class T, class = void> inline constexpr bool is_range = false;
template <class T>
inline constexpr bool is_range<T, std::void_t<decltype (std::begin (std::declval<T &> ()) !=
                                                        std::end (std::declval<T &> ()))>> = true;

template <class T, class = void> inline constexpr bool is_pointer_like = false;
template <class T>
inline constexpr bool is_pointer_like<
    T, std::void_t<decltype (*std::declval<T &> ()), decltype (!std::declval<T &> ())>> = true;

/* A class that is or converts to a variable stands for that one, even if it is a range too. */
template <class T>
inline constexpr bool is_list = is_range<T> && !std::is_convertible_v<T &, const var &>;

enum class access {
  read,
  write,
  update,
  commute,
};

/* Gives null for an empty handle, which the push then refuses. */
template <access how, class Item>
WeftVar *
get_variable (const Item &item)
{
  if constexpr (std::is_same_v<Item, WeftVar *>) {
    return item;
  } else if constexpr (std::is_convertible_v<const Item &, const var &>) {
    /* Through a dependent type, since var is not complete yet. */
    const std::conditional_t<never<Item>, Item, var> &variable = item;

    return variable.native_handle ();
  } else if constexpr (is_a<future, Item>) {
    static_assert (how == access::read, "Only its own operation writes a future: name it in "
                                        "weft::reads (), or pass it as an argument");
    return item.native_handle ();
  } else if constexpr (is_a<data, Item>) {
    static_assert (
        never<Item>,
        "Managed data is no variable: pass x.read (), x.update (), x.overwrite () or x.reduce ()");
    return nullptr;
  } else if constexpr (is_pointer_like<const Item>) {
    return !item ? nullptr : detail::get_variable<how> (*item);
  } else {
    static_assert (never<Item>,
                   "weft::reads () and its kin take the weft::var that stands for an object, not "
                   "the object. They also take futures, and pointers to and ranges of either");
    return nullptr;
  }
}

/* The types that a program holds have a namespace with no functions, so that argument-dependent
 * lookup finds none of Weft's private ones. */
namespace held
{

/* Each item is a WeftVar *, a reference to a range, or a range that was an rvalue. */
template <access how, class... Items> struct accesses {
  static constexpr bool has_range = (!std::is_same_v<Items, WeftVar *> || ...);

  template <class Visitor> void for_each (Visitor visitor) const
  {
    std::apply ([&] (auto &...item) { (visit (item, visitor), ...); }, items);
  }

  /* Some ranges can be iterated only if they are not const. */
  mutable std::tuple<Items...> items;

private:
  template <class Item, class Visitor> static void visit (Item &item, Visitor &visitor)
  {
    if constexpr (is_list<Item>) {
      for (auto &&element : item)
        visit (element, visitor);
    } else {
      visitor (detail::get_variable<how> (item));
    }
  }
};

} // namespace held

using held::accesses;

template <access how, class Item>
decltype (auto)
keep (Item &&item)
{
  if constexpr (is_list<std::remove_reference_t<Item>>)
    return std::forward<Item> (item);
  else
    return detail::get_variable<how> (item);
}

template <access how, class... Items>
auto
make_accesses (Items &&...items)
{
  using result =
      accesses<how,
               std::conditional_t<is_list<std::remove_reference_t<Items>>, Items, WeftVar *>...>;

  return result{ { detail::keep<how> (std::forward<Items> (items))... } };
}

/* One of a descriptor's lists. Without ranges its length is known at compile time. */
template <class Item, std::size_t n_known, bool can_grow> class list
{
public:
  void add (Item item) noexcept { items[length++] = item; }
  const Item *begin () const noexcept { return n_known > 0 ? items : nullptr; }
  static constexpr std::size_t size () noexcept { return n_known; }

private:
  Item items[n_known > 0 ? n_known : 1];
  std::size_t length = 0;
};

template <class Item, std::size_t n_known> class list<Item, n_known, true>
{
public:
  list () noexcept {}
  list (const list &) = delete;
  list &operator= (const list &) = delete;

  void add (Item item)
  {
    if (length == capacity)
      grow ();
    items[length++] = item;
  }

  const Item *begin () const noexcept { return items; }
  std::size_t size () const noexcept { return length; }

private:
  static constexpr std::size_t n_on_stack = n_known + 64;

  __attribute__ ((noinline)) void grow ()
  {
    std::unique_ptr<Item[]> larger (new Item[capacity * 2]);

    std::copy_n (items, length, larger.get ());
    on_heap = std::move (larger);
    items = on_heap.get ();
    capacity *= 2;
  }

  Item on_stack[n_on_stack];
  std::unique_ptr<Item[]> on_heap;
  Item *items = on_stack;
  std::size_t length = 0;
  std::size_t capacity = n_on_stack;
};

} // namespace detail

/* Each takes any number of variables, pointers to variables, and ranges of those, and borrows them
 * until the push. */

/* The operation reads them. It also takes futures, to run after them without their results. */
template <class... Items>
[[nodiscard]] auto
reads (Items &&...items)
{
  return detail::make_accesses<detail::access::read> (std::forward<Items> (items)...);
}

/* It writes them. After a failure that a wait has thrown it runs, and makes them good again. */
template <class... Items>
[[nodiscard]] auto
writes (Items &&...items)
{
  return detail::make_accesses<detail::access::write> (std::forward<Items> (items)...);
}

/* It reads and writes them, and so is skipped as long as their last write has failed. */
template <class... Items>
[[nodiscard]] auto
updates (Items &&...items)
{
  return detail::make_accesses<detail::access::update> (std::forward<Items> (items)...);
}

/* It updates them, and may change places with neighbouring operations that commute too. */
template <class... Items>
[[nodiscard]] auto
commutes (Items &&...items)
{
  return detail::make_accesses<detail::access::commute> (std::forward<Items> (items)...);
}

} // namespace weft
