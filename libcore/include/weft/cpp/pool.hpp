/* SPDX-License-Identifier: Apache-2.0 */

/* Memory for callables that cannot be copied as bytes, as the engine copies an operation's data.
 *
 * Each thread fills a chunk from front to back. Whoever frees the last object in a full chunk puts
 * it on a stack of spares, so a program in a steady state allocates nothing. There is no lock, so a
 * fork cannot copy one that is held.
 *
 * All libraries of a process share the static members, whichever release they were built with. So
 * a change to the layout of a chunk or a filler needs a new name for the class. */

#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace weft::detail
{

class pool
{
public:
  /* Constructs what @make returns. */
  template <class Make> static auto create (Make &&make)
  {
    using object = decltype (make ());

    if constexpr (fits<object>) {
      std::unique_ptr<void, releaser> memory (take (round_up (sizeof (object))));
      auto *made = ::new (memory.get ()) object (make ());

      static_cast<void> (memory.release ());
      return made;
    } else {
      return new object (make ());
    }
  }

  template <class Object> static void destroy (Object *object)
  {
    if constexpr (fits<Object>) {
      std::unique_ptr<void, releaser> memory (object);

      object->~Object ();
    } else {
      delete object;
    }
  }

private:
  static constexpr std::size_t alignment = alignof (std::max_align_t);
  static constexpr std::size_t chunk_size = 8192;
  static constexpr std::size_t max_object_size = 512;
  /* Enough for the default limit of pending operations. */
  static constexpr std::size_t max_spares = 2048;

  template <class Object>
  static constexpr bool
      fits = sizeof (Object) <= max_object_size &&std::alignment_of_v<Object> <= alignment;

  static constexpr std::size_t round_up (std::size_t size)
  {
    return (size + alignment - 1) / alignment * alignment;
  }

  /* Each object is preceded by a pointer to its chunk. */
  struct chunk {
    /* The objects that live, plus chunk_size less those handed out while a thread fills it. */
    std::atomic<std::size_t> n_holds;
    chunk *next_spare;
    alignas (64) unsigned char bytes[chunk_size];
  };

  struct filler {
    chunk *current;
    std::size_t n_free_bytes;
    std::size_t n_objects;
  };

  /* Apart from the filler, which then needs no check for its first use. */
  struct thread_end {
    ~thread_end () { give_up_chunk (); }
  };

  struct releaser {
    void operator() (void *memory) const noexcept
    {
      drop_holds (static_cast<chunk **> (memory)[-1], 1);
    }
  };

  static inline thread_local filler own{};
  static inline std::atomic<chunk *> spares{ nullptr };
  static inline std::atomic<std::size_t> n_spares{ 0 };

  static void *take (std::size_t size)
  {
    filler &self = own;

    if (self.n_free_bytes < alignment + size)
      start_chunk ();

    void *memory = self.current->bytes + (chunk_size - self.n_free_bytes) + alignment;

    static_cast<chunk **> (memory)[-1] = self.current;
    self.n_free_bytes -= alignment + size;
    self.n_objects++;
    return memory;
  }

  __attribute__ ((noinline)) static void start_chunk ()
  {
    static thread_local thread_end at_end;

    give_up_chunk ();

    chunk *fresh = pop_spare ();

    if (fresh == nullptr)
      fresh = new chunk;
    fresh->n_holds.store (chunk_size, std::memory_order_relaxed);
    own = { fresh, chunk_size, 0 };
  }

  static void give_up_chunk () noexcept
  {
    filler old = std::exchange (own, {});

    if (old.current != nullptr)
      drop_holds (old.current, chunk_size - old.n_objects);
  }

  static void drop_holds (chunk *held, std::size_t count) noexcept
  {
    if (held->n_holds.fetch_sub (count, std::memory_order_acq_rel) != count)
      return;
    if (n_spares.load (std::memory_order_relaxed) >= max_spares) {
      delete held;
    } else {
      n_spares.fetch_add (1, std::memory_order_relaxed);
      push_spare (held);
    }
  }

  static void push_spare (chunk *spare) noexcept
  {
    spare->next_spare = spares.load (std::memory_order_relaxed);
    while (!spares.compare_exchange_weak (spare->next_spare, spare, std::memory_order_release,
                                          std::memory_order_relaxed))
      continue;
  }

  /* It takes the whole stack and puts the rest back. To pop only the top, it would have to read a
   * chunk that another thread may have taken. */
  static chunk *pop_spare () noexcept
  {
    chunk *first = spares.exchange (nullptr, std::memory_order_acquire);

    if (first == nullptr)
      return nullptr;
    n_spares.fetch_sub (1, std::memory_order_relaxed);

    chunk *newcomer = spares.exchange (first->next_spare, std::memory_order_acq_rel);

    while (newcomer != nullptr)
      push_spare (std::exchange (newcomer, newcomer->next_spare));
    return first;
  }
};

} // namespace weft::detail
